"""The lifter, which reads Python functions and translates those it can into expressions."""

from stratoflow.udf.emitting import single_item
from stratoflow.udf.lift import lift_items, lift_predicate, lift_value
from stratoflow.udf.reducers import lift_fold, lift_reducer
from stratoflow.udf.values import Unliftable

__all__ = [
    "Unliftable",
    "lift_fold",
    "lift_items",
    "lift_predicate",
    "lift_reducer",
    "lift_value",
    "single_item",
]
