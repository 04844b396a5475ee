import sys
from typing import NamedTuple

import stratoflow as sf


class Order(NamedTuple):
    id: int
    customer: int
    quantity: int
    price: float
    status: str


class Customer(NamedTuple):
    id: int
    name: str
    region: str
    active: bool


orders_file, customers_file, output = sys.argv[1:]
with sf.Pipeline() as p:
    orders = p.read_csv(orders_file, Order).key_by(lambda order: order.customer)
    customers = p.read_csv(customers_file, Customer).key_by(lambda customer: customer.id)
    (
        orders.join(customers)
        .values()
        .filter(lambda pair: pair[0].status != "returned" and pair[1].active)
        .map(lambda pair: (pair[1].region, pair[0].quantity * pair[0].price))
        .reduce_by_key(lambda a, b: a + b)
        .write_csv(output)
    )
