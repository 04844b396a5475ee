"""The value of an expression by the Python definitions: for samples and constants, never for a job's data."""

from collections.abc import Mapping, Sequence
from typing import Any

from stratoflow.columns.codec import build_structs
from stratoflow.plan import expressions as e
from stratoflow.plan.shapes import Struct


def evaluate(root: e.Expr, bindings: Mapping[e.Expr, Any]) -> Any:
    known = dict(bindings)

    def value(expr: e.Expr) -> Any:
        if expr not in known:
            known[expr] = compute(expr)
        return known[expr]

    def compute(expr: e.Expr) -> Any:
        match expr:
            case e.Literal():
                return expr.value
            case e.Field():
                record, outer = value(expr.of), expr.of.shape
                if record is None or not isinstance(outer, Struct):
                    return None
                if isinstance(record, tuple) or outer.names is None:
                    return record[expr.index]
                name = outer.names[expr.index]
                return record[name] if outer.cls is dict else getattr(record, name)
            case e.Make(shape=Struct() as shape):
                return build_structs(shape, [[value(item)] for item in expr.items], 1)[0]
            case e.MakeList():
                return [value(item) for item in expr.items]
            case e.IsNull():
                return value(expr.of) is None
            case e.Convert():
                return value(expr.of)
            case e.If():
                return value(expr.then if value(expr.condition) else expr.otherwise)
            case e.Call():
                return expr.function.definition(*map(value, expr.arguments))
            case e.Each():
                if (items := value(expr.items)) is None:
                    return None
                scopes = ({**bindings, expr.item: item} for item in items)
                return [evaluate(expr.body, scope) for scope in scopes if evaluate(expr.condition, scope)]
            case e.Lenient():
                try:
                    return value(expr.predicate)
                except Exception:
                    return True
        raise TypeError(f"{type(expr).__name__} has no value of its own")

    return value(root)


def items_of(record: Any, shape: Struct) -> Sequence[Any]:
    if isinstance(record, tuple) or shape.names is None:
        return tuple(record)
    return [record[name] if shape.cls is dict else getattr(record, name) for name in shape.names]
