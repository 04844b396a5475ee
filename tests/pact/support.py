import pytest

import stratoflow as sf
from tests.support.configurations import CONFIGURATIONS

in_every_way = pytest.mark.parametrize(
    "options",
    [CONFIGURATIONS[name] for name in ("default", "workers", "unoptimized", "tiny-budget")],
    ids=["default", "workers", "unoptimized", "tiny-budget"],
)


def records(contract, **options):
    """In an order that does not depend on the plan."""
    return in_order(contract.to_collection(sf.Pipeline(**{"workers": 0, **options})).collect())


def in_order(values):
    return sorted(values, key=repr)


def lanes(contract):
    """For each stub of a run, whether it was lifted; and the plan that ran."""
    pipeline = sf.Pipeline(workers=0)
    contract.to_collection(pipeline).collect()
    text = pipeline.last_report.explain()
    lines = text.partition("\nFunctions\n")[2].splitlines()
    return {line.split('"')[1]: "sql: lifted" in line for line in lines if '"' in line}, text
