import sys
from typing import NamedTuple

import stratoflow as sf
from stratoflow import aggregators as agg


class Order(NamedTuple):
    id: int
    customer: int
    quantity: int
    price: float
    status: str


path, output, work = sys.argv[1:]
with sf.Pipeline() as p:
    orders = p.read_csv(path, Order)
    if work == "aggregate_by":
        result = orders.aggregate_by(
            lambda order: order.customer,
            orders=agg.count(),
            units=agg.sum(lambda order: order.quantity),
            typical=agg.mean(lambda order: order.price),
            dearest=agg.max(lambda order: order.price),
        )
    elif work == "top_by_key":
        by_customer = orders.key_by(lambda order: order.customer)
        dearest = by_customer.top_by_key(3, key=lambda order: (order.price, order.id))
        result = dearest.flat_map(lambda pair: pair[1])
    elif work == "distinct":
        result = orders.map(lambda order: (order.customer, order.status)).distinct()
    else:
        result = orders.sort(lambda order: (order.price, order.id))
    result.write_csv(output, header=False)
