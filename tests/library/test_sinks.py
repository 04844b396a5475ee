import dataclasses
import threading
from typing import NamedTuple

import pytest

import stratoflow as sf


@pytest.mark.parametrize("format", ["json", "parquet", "avro", "csv"])
def test_files_hold_registered_encodings(p, tmp_path, format):
    @dataclasses.dataclass
    class Account:
        number: int

        def __post_init__(self):
            self.lock = threading.Lock()

    class Payment(NamedTuple):
        account: Account
        amount: int

    sf.register_encoding(Account, lambda account: account.number, Account)
    getattr(p.create([7, 8]).map(lambda n: Payment(Account(n), 1)), f"write_{format}")(tmp_path / "out")
    p.run()
    read = getattr(p, f"read_{format}")
    assert [int(row["account"]) for row in read(tmp_path / "out").collect()] == [7, 8]
    if format != "csv":
        assert read(tmp_path / "out", Payment).collect() == [(Account(7), 1), (Account(8), 1)]


@pytest.mark.parametrize("format", ["text", "csv", "json", "parquet", "avro"])
def test_an_integer_too_long_to_write_is_refused(tmp_path, format):
    p = sf.Pipeline(workers=0)
    getattr(p.create([{"n": 10**5000}]), f"write_{format}")(tmp_path / "out")
    with pytest.raises(sf.OutputError, match=r"digits|Convert it first"):
        p.run()
    assert not (tmp_path / "out").exists()
