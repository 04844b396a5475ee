"""Running a LOAD or a STORE as a job."""

from pathlib import Path

from stratoflow.driver.job import rows_of, run_job
from stratoflow.driver.options import Options
from stratoflow.pig import types as t
from stratoflow.pig.storage import find_loader, find_storer
from stratoflow.pig.types import schema_from_text
from stratoflow.plan.operators import Project
from stratoflow.plan.steps import Step

PIGGYBANK = "org.apache.pig.piggybank.storage."
DATA = Path(__file__).parent.parent / "conformance" / "data"
NESTED = "id:int, t:(a:int, b:chararray), b:{(n:int, s:chararray)}, m:map[]"
# Small enough for blocks of a few kilobytes.
CUT_UP = {"partitions": 5, "memory": "2MB"}


class Loaded:
    def __init__(self, location, using="PigStorage", *arguments, schema=None):
        loader = find_loader(using, arguments) if isinstance(using, str) else using
        self.schema = loader.schema(str(location), schema and schema_from_text(schema))
        self.node = loader.load(str(location), self.schema, Step("LOAD"))
        self.row = t.Typed(t.TupleType(self.schema), self.node.row)
        self.counts = None

    @property
    def described(self):
        return t.describe("a", self.schema).removeprefix("a: ")

    def _run(self, node, options):
        results, report = run_job([node], Options(**{"workers": 0} | options), {})
        self.counts = {name: count for (_, name), count in report.counters.items()}
        return list(rows_of(results[node]))

    def rows(self, **options):
        """As a Python function would see them."""
        return list(map(t.to_python(self.row.type), self._run(self.node, options)))

    def dump(self, **options):
        lines = self._run(Project(self.node, t.as_bytes(t.text_of(self.row))), options)
        return [line.decode() for line in lines]

    def store(self, location, using="PigStorage", *arguments, **options):
        storer = find_storer(using, arguments) if isinstance(using, str) else using
        sink = storer.store(self.node, self.schema, str(location), Step("STORE"))
        run_job([sink], Options(**{"workers": 0} | options), {})


def written(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def parts_of(folder):
    return b"".join(path.read_bytes() for path in sorted(folder.glob("part-*")))
