"""TPC-H query 7, the volume shipped between two nations: in a careless order, or in the best one."""

import sys
from datetime import date
from typing import NamedTuple

import stratoflow as sf


class Item(NamedTuple):
    l_orderkey: int
    l_suppkey: int
    l_extendedprice: float
    l_discount: float
    l_shipdate: date


class Order(NamedTuple):
    o_orderkey: int
    o_custkey: int


class Customer(NamedTuple):
    c_custkey: int
    c_nationkey: int


class Supplier(NamedTuple):
    s_suppkey: int
    s_nationkey: int


class Nation(NamedTuple):
    n_nationkey: int
    n_name: str


NATIONS = "FRANCE", "GERMANY"
FIRST, LAST = date(1995, 1, 1), date(1996, 12, 31)


def careless(items, orders, customers, suppliers, nations):
    """The largest tables first, and every condition last."""
    return (
        orders.join_on(items, lambda order: order.o_orderkey, lambda item: item.l_orderkey)
        .join_on(customers, lambda x: x[0].o_custkey, lambda customer: customer.c_custkey)
        .map(lambda x: (x[0][1], x[1]))
        .join_on(suppliers, lambda x: x[0].l_suppkey, lambda supplier: supplier.s_suppkey)
        .join_on(nations, lambda x: x[1].s_nationkey, lambda nation: nation.n_nationkey)
        .join_on(nations, lambda x: x[0][0][1].c_nationkey, lambda nation: nation.n_nationkey)
        .map(lambda x: (x[0][0][0][0], x[0][1].n_name, x[1].n_name))
        .filter(lambda x: x[1] in NATIONS and x[2] in NATIONS and x[1] != x[2])
        .filter(lambda x: FIRST <= x[0].l_shipdate <= LAST)
    )


def best(items, orders, customers, suppliers, nations):
    """A named strategy keeps each join where it is, and its right side in the hash table."""

    def join(large, small, on, right_on):
        return large.join_on(small, on, right_on, strategy="broadcast")

    two = nations.filter(lambda nation: nation.n_name in NATIONS)
    sellers = join(suppliers, two, lambda x: x.s_nationkey, lambda x: x.n_nationkey)
    buyers = join(customers, two, lambda x: x.c_nationkey, lambda x: x.n_nationkey)
    bought = join(orders, buyers, lambda x: x.o_custkey, lambda x: x[0].c_custkey)
    shipped = items.filter(lambda item: FIRST <= item.l_shipdate <= LAST)
    sold = join(shipped, sellers, lambda x: x.l_suppkey, lambda x: x[0].s_suppkey)
    return (
        join(sold, bought, lambda x: x[0].l_orderkey, lambda x: x[0].o_orderkey)
        .map(lambda x: (x[0][0], x[0][1][1].n_name, x[1][1][1].n_name))
        .filter(lambda x: x[1] != x[2])
    )


*files, output, order = sys.argv[1:]
with sf.Pipeline() as p:
    tables = map(p.read_csv, files, (Item, Order, Customer, Supplier, Nation))
    (
        {"careless": careless, "best": best}[order](*tables)
        .map(lambda x: ((x[1], x[2], x[0].l_shipdate.year), x[0].l_extendedprice * (1 - x[0].l_discount)))
        .reduce_by_key(lambda a, b: a + b)
        .map(lambda x: (*x[0], x[1]))
        .write_csv(output)
    )
