"""A sort on shortened keys is still Python's."""

import random

import pytest

import stratoflow as sf

COLUMNS = {
    "shared start": lambda pick: f"usér/{pick.choice(['', 'é', 'è', 'z', chr(0)])}{pick.randrange(50)}",
    "one is the start": lambda pick: "abcdefghij" + "k" * pick.randrange(3),
    "bytes": lambda pick: b"\x00\xff\x01key" + bytes(pick.choices(b"\x00\x01\xff", k=pick.randrange(4))),
    "lowest integers": lambda pick: -(2**63) + pick.choice([0, 1, 2**32 - 1]),
    "highest integers": lambda pick: 2**63 - 1 - pick.randrange(9),
    "just too wide": lambda pick: pick.choice([-1, 0, 2**32 - 1]),
}


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("name", COLUMNS)
def test_order_and_ties(name, reverse):
    pick, value = random.Random(name), COLUMNS[name]
    rows = [(value(pick), value(pick), value(pick), number) for number in range(40_000)]
    key = lambda row: (row[0], row[1], row[2])
    found = sf.Pipeline(workers=0).create(rows).sort(key, reverse=reverse).collect()
    assert found == sorted(rows, key=key, reverse=reverse)
