"""Random programs over typed records, as source text that runs on a pipeline and on the plain model alike.

Each step is tried on the model as it is written, and dropped if it fails or has several right answers.
"""

import linecache
import random
import warnings
from contextlib import chdir
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
from pathlib import Path
from types import SimpleNamespace

import stratoflow as sf
from stratoflow import aggregators
from tests.support import random_files as files
from tests.support import thresholds
from tests.support.model_collections import AGGREGATORS, ARRIVALS, Rows, Unfit
from tests.support.random_functions import PRELUDE, VALUES, definition, expression
from tests.support.values import bag, exact

LETTERS = "abcdefgh"
TYPES = [*VALUES, *["int", "str", "int?", "str?"] * 3, "float", "float?", "float?", "date?", "bool?", "ints?"]
KEY_TYPES = [type_ for type_ in TYPES if type_ not in ("ints", "strs", "ints?")]


@dataclass
class Table:
    name: str
    types: list
    cls: str  # of its rows: tuple, dict, or the name of a class

    def fields(self, row="r"):
        form = {"tuple": "{row}[{index}]", "dict": "{row}['{name}']"}.get(self.cls, "{row}.{name}")
        return [(form.format(row=row, index=i, name=LETTERS[i]), x) for i, x in enumerate(self.types)]

    def row(self, items):
        if self.cls == "dict":
            return f"{{{', '.join(f'{name!r}: {item}' for name, item in zip(LETTERS, items, strict=False))}}}"
        return f"{self.cls.removeprefix('tuple')}({', '.join(items)},)"


class Writer:
    """Keeps the text, and each table's rows on the models. A subclass has `write_steps`."""

    def __init__(self, seed):
        self.dice = dice = random.Random(seed)
        self.lines, self.pending, self.tables, self.files, self.inputs = [PRELUDE], [], [], {}, {}
        self.numbers = iter(range(10**6))
        self.models = [self.namespace(self.model(x), AGGREGATORS) for x in ARRIVALS]
        for model in self.models:
            exec(PRELUDE, model)
        self.large = dice.random() < 0.06
        self.write_steps()
        last = self.tables[-1]
        self.outputs = [
            (table, self.sink(table)) for table in [last, *self.tables[:-1][-dice.randint(1, 9) :][:1]]
        ]
        del self.outputs[1 + (dice.random() < 0.3) :]
        self.text = "\n".join(self.lines) + "\n"

    def __str__(self):
        sizes = {name: len(rows) for name, rows in self.inputs.items()}
        return f"{self.text.removeprefix(PRELUDE)}# {sizes} -> {[(x.name, sink) for x, sink in self.outputs]}"

    def namespace(self, p, agg):
        return {"__name__": "__main__", "p": p, "agg": agg, "inputs": self.inputs}

    def model(self, arrive):
        def read(path, schema=None, decimal=None):
            rows = self.inputs[path]
            return Rows((schema(**row) for row in rows) if schema else rows, arrive)

        readers = {f"read_{format}": read for format in files.FORMATS}
        return SimpleNamespace(create=lambda rows, partitions=None: Rows(rows, arrive), **readers)

    def attempt(self, step):
        for _ in range(6):
            self.pending = []
            chosen = self.tables[-1:] if self.dice.random() < 0.8 else self.tables
            text, table = step(self.dice.choice(chosen) if self.tables else None)
            table = Table(f"t{next(self.numbers)}", table.types, table.cls)
            source = "\n".join([*self.pending, f"{table.name} = {text}"])
            try:
                with warnings.catch_warnings(action="error"):  # such as for `2 is None`
                    code = compile(source, "<model>", "exec")
                for model in self.models:
                    exec(code, model)
            except (Unfit, ArithmeticError, LookupError, SyntaxError, TypeError, ValueError):
                continue
            first, *others = (model[table.name].rows for model in self.models)
            if not first and self.dice.random() < 0.8:
                continue
            if all(sorted(map(repr, first)) == sorted(map(repr, other)) for other in others):
                self.lines.append(source)
                self.tables.append(table)
                return
        if not self.tables:
            self.attempt(step)

    def sink(self, table):
        formats = files.sinks_for(self.models[0][table.name].rows, table.types)
        return self.dice.choice(["collect", "collect", "collect", "collect", "take", "count", *formats])

    # Pieces of steps

    def function(self, parameters, names, result):
        name = f"f{next(self.numbers)}"
        self.pending.append(definition(self.dice, name, parameters, names, result))
        return name

    def of_rows(self, table, type_, depth=2):
        return self.function("r", table.fields(), lambda names: expression(self.dice, names, type_, depth))

    def layout(self, types, kinds=("tuple", "tuple", "dict", "named", "data")):
        if (cls := self.dice.choice(kinds)) in ("named", "data"):
            start = "class {}(NamedTuple):" if cls == "named" else "@dataclass(frozen=True)\nclass {}:"
            fields = (f"\n    {name}: {files.annotation(x)}" for name, x in zip(LETTERS, types, strict=False))
            self.pending.append(start.format(cls := f"R{next(self.numbers)}") + "".join(fields))
        return Table("", types, cls)

    def projected(self, text, names, method="map", parameters="r", depth=0):
        """A step that makes new rows of what `text` gives."""
        dice = self.dice
        kept = dice.sample(names, dice.randint(min(2, len(names)), min(4, len(names))))
        computed = dice.choices(TYPES, k=dice.randint(1, 2) if depth else 0)
        table = self.layout([type_ for _, type_ in kept] + computed)
        row = lambda names: table.row(
            [x for x, _ in kept] + [expression(dice, names, x, depth) for x in computed]
        )
        return f"{text}.{method}({self.function(parameters, names, row)})", table

    def key_types(self, *tables):
        own = [type_ for table in tables for type_ in table.types if type_ in KEY_TYPES] or ["int"]
        return self.dice.choices(own * 8 + KEY_TYPES[:7], k=self.dice.choice([1, 1, 2]))

    def key(self, table, types, columns=False):
        """A function of a row or, where that is allowed, perhaps the names of columns."""
        dice = self.dice
        if columns and set(types) <= set(table.types) and dice.random() < 0.4:
            places = [table.types.index(type_) for type_ in types]
            found = places if table.cls == "tuple" else [LETTERS[place] for place in places]
            return repr(found if types[1:] else found[0])
        parts = lambda names: ", ".join(expression(dice, names, x, dice.choice([0, 0, 1])) for x in types)
        return self.function("r", table.fields(), lambda names: f"({parts(names)})")

    def keyed(self, table, key="r[0]"):
        """The table as pairs, and the parts of their key."""
        types = self.key_types(table)
        return f"{table.name}.key_by({self.key(table, types)})", parts_of(key, types)

    def order(self, table):
        """The types of a key to sort by."""
        return [
            type_.replace("mixed", "str").replace("rare", "int").rstrip("?")
            for type_ in self.key_types(table, table)
        ]


def parts_of(text, types):
    """Of a tuple, or of a single value."""
    return [(f"{text}[{index}]" if types[1:] else text, type_) for index, type_ in enumerate(types)]


def check(program, options, folder: Path):
    """Run a program, with its files in an empty folder, and assert that it does what the model did."""
    for name, parts in program.files.items():
        (folder / name).mkdir()
        for part, content in parts.items():
            (folder / name / part).write_bytes(content)
    name = str(folder / "program.py")
    Path(name).write_text(program.text)
    with chdir(folder), thresholds.applied(options) as options, sf.Pipeline(**options) as p:
        exec(compile(program.text, name, "exec"), space := program.namespace(p, aggregators))
        waiting = [_started(space[table.name], sink, folder / table.name) for table, sink in program.outputs]
        p.run()
        results = [result() for result in waiting]
    linecache.cache.pop(name, None)
    for (table, sink), found in zip(program.outputs, results, strict=True):
        model = program.models[0][table.name]
        expected = list(map(files.SINKS[sink][1], model.rows)) if sink in files.SINKS else model.rows
        if sink == "count":
            expected = [len(expected)]
        elif sink == "take":  # of rows in no order, any will do
            expected = expected[:5] if model.ordered else _any_of(expected, found, 5)
        form = (lambda rows: [repr(exact(row)) for row in rows]) if model.ordered else bag
        wrong = [pair for pair in zip_longest(form(expected), form(found)) if pair[0] != pair[1]]
        assert not wrong, f"{table.name}: {len(expected)} rows expected, {len(found)} found; {wrong[0]}"


def _any_of(rows, found, count):
    known = set(bag(rows))
    right = [row for row in found if repr(exact(row)) in known][:count]
    return right + rows[: min(count, len(rows)) - len(right)]


def _started(collection, sink, path):
    """A function that gives the rows, once the pipeline has run."""
    if sink in ("collect", "take"):
        return collection.collect if sink == "collect" else partial(collection.take, 5)
    if sink == "count":
        count = collection.count()
        return lambda: [count.get()]
    getattr(collection, f"write_{sink}")(path, **{"header": False} if sink == "csv" else {})
    return lambda: [row for part in sorted(path.glob("part-*")) for row in files.SINKS[sink][0](part)]
