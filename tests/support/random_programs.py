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
SIZES = [0, 1, 6, 6, 20, 20, 20, 60, 60, 250]
LARGE = 2600  # past one of DuckDB's vectors, and where readers and writers turn to Arrow
REDUCERS = ["{a} + {b}", "min({a}, {b})", "max({a}, {b})", "{a} if {a} > {b} else {b}"]
GROUP_FUNCTIONS = [
    ("len(rows)", "int"),
    ("sum({int} for r in rows)", "int"),
    ("sum({int} for r in rows if {bool})", "int"),
    ("len([r for r in rows if {bool}])", "int"),
    ("max(({str} for r in rows), default='')", "str"),
    ("min([{int} for r in rows], default=None)", "int?"),
    ("any({bool} for r in rows)", "bool"),
    ("all({bool} for r in rows)", "bool"),
    ("sorted({int} for r in rows)[:3]", "ints"),
    ("len({{{str} for r in rows}})", "int"),
    ("sum({int} % 9 for r in rows) / (len(rows) or 1)", "float"),
]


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


class Program:
    def __init__(self, seed):
        self.dice = dice = random.Random(seed)
        self.lines, self.pending, self.tables, self.files, self.inputs = [PRELUDE], [], [], {}, {}
        self.numbers = iter(range(10**6))
        self.models = [self.namespace(self.model(x), AGGREGATORS) for x in ARRIVALS]
        for model in self.models:
            exec(PRELUDE, model)
        self.large = dice.random() < 0.06
        for _ in range(dice.choice([1, 2, 2])):
            self.attempt(self.source)
        steps = [
            self.map,
            self.map,
            self.filter,
            self.filter,
            self.flat_map,
            self.union,
            self.sort,
            self.sort,
        ]
        steps += [self.distinct, self.frequencies, self.sets, self.reduce, self.aggregate, self.group]
        steps += [self.best, self.best, self.cogroup, self.join, self.join, self.join, self.cross]
        steps += [self.passing, self.side_input, self.iterate, self.words, self.words]
        for _ in range(dice.choice([1, 2] if self.large else [1, 1, 1, 2, 2, 3, 4, 6])):
            self.attempt(dice.choice(steps))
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
        return f"{table.name}.key_by({self.key(table, types)})", _parts(key, types)

    def summaries(self, table, count):
        chosen = self.dice.sample(GROUP_FUNCTIONS, count)
        parts = lambda: {x: expression(self.dice, table.fields(), x, 1) for x in ("int", "bool", "str")}
        return "".join(f"{form.format(**parts())}, " for form, _ in chosen), [type_ for _, type_ in chosen]

    def order(self, table):
        """The types of a key to sort by."""
        return [type_.replace("mixed", "str").rstrip("?") for type_ in self.key_types(table, table)]

    # Steps

    def source(self, _):
        dice, name = self.dice, f"in{next(self.numbers)}"
        count = LARGE if self.large and not self.tables else dice.choice(SIZES)
        format = dice.choice(["create", "create", "create", "csv", "csv", "parquet", *files.FORMATS])
        typed, untyped, fits, _ = files.FORMATS.get(format, (VALUES, VALUES, lambda *_: True, None))
        has_schema = typed and dice.random() < 0.65
        held = [x for x in TYPES if x.rstrip("?") in (typed if has_schema else untyped)]
        types = dice.choices(["str"] if untyped == ["str"] and not has_schema else held, k=dice.randint(2, 5))
        types = types[:1] if format == "text" else types
        columns = [files.column(dice, type_, count, fits) for type_ in types]
        rows = self.inputs[name] = [dict(zip(LETTERS, x, strict=False)) for x in zip(*columns, strict=True)]
        if format == "create":
            table = self.layout(types)
            row = table.row([f"r['{letter}']" for letter in LETTERS[: len(types)]])
            return f"p.create([{row} for r in inputs['{name}']], {dice.choice([None, None, 3])})", table
        named = dict(zip(LETTERS, types, strict=False))
        self.files[name] = dict(files.files_of(dice, format, rows, named))
        if format == "text":
            self.inputs[name] = [row["a"] for row in rows]
            if dice.random() < 0.5:
                words = f"flat_map(lambda r: {expression(dice, [('r', 'str')], 'strs', 1)})"
                return self.projected(f"p.read_text('{name}').{words}", [("r", "str")], depth=1)
            return self.projected(f"p.read_text('{name}')", [("r", "str")], depth=2)
        table = self.layout(types, ["named", "data"] if has_schema else ["dict"])
        if format == "csv" and not has_schema:
            self.inputs[name] = [row | {"z": "unused"} for row in rows]
            return self.projected(f"p.read_csv('{name}')", table.fields())
        if format == "csv":  # beside semicolons, a point could also group thousands
            return f"p.read_csv('{name}', {table.cls}, decimal='.')", table
        return f"p.read_{format}('{name}'{f', {table.cls}' if has_schema else ''})", table

    def map(self, table):
        if table.cls == "tuple" and self.dice.random() < 0.3:
            names = [(f"x{index}", type_) for index, type_ in enumerate(table.types)]
            return self.projected(table.name, names, "starmap", ", ".join(x for x, _ in names), 2)
        return self.projected(table.name, table.fields(), depth=self.dice.randint(1, 3))

    def filter(self, table):
        type_ = self.dice.choice(["bool"] * 9 + table.types)
        return f"{table.name}.filter({self.of_rows(table, type_)})", table

    def flat_map(self, table):
        dice, type_, name = self.dice, self.dice.choice(["int", "str", "str"]), f"f{next(self.numbers)}"
        names, items = [*table.fields(), *[("x", type_)] * 2], expression(dice, table.fields(), type_ + "s")
        made = self.layout([type_, *dice.choices(table.types, k=dice.randint(0, 2))])
        row = made.row(["x", *(expression(dice, names, each, 1) for each in made.types[1:])])
        test = dice.choice(["True", expression(dice, names, "bool", 1)])
        forms = [f"{name} = lambda r: [{row} for x in {items} if {test}]"]
        forms.append(f"def {name}(r):\n    for x in {items}:\n        if {test}:\n            yield {row}")
        self.pending.append(dice.choice(forms))
        return f"{table.name}.flat_map({name})", made

    def like(self, table):
        """Another table's rows, made to look like this one's."""
        other = self.dice.choice(self.tables)
        row = lambda names: table.row([expression(self.dice, names, x, 0) for x in table.types])
        if other is table and self.dice.random() < 0.7:
            return self.filter(table)[0]
        return f"{other.name}.map({self.function('r', other.fields(), row)})"

    def union(self, table):
        return f"{table.name}.union({self.like(table)})", table

    def sets(self, table):
        return f"{table.name}.{self.dice.choice(['difference', 'intersection'])}({self.like(table)})", table

    def sort(self, table):
        dice, types = self.dice, self.order(table)
        key, n = self.key(table, types, columns=True), dice.choice([0, 1, 3, 10, 150])
        ways = [dice.random() < 0.5 for _ in types] if key.startswith("[") else dice.random() < 0.5
        if dice.random() < 0.15 and table.cls == "tuple":
            key, ways = None, True
        forms = [f"sort({key}, {ways})"] * 2 + [f"sort({key}, {ways}).limit({n})"]
        return f"{table.name}.{dice.choice([*forms, f'top({n}, {key})', f'bottom({n}, {key})'])}", table

    def distinct(self, table):
        key = self.key(table, self.key_types(table), columns=True) if self.dice.random() < 0.4 else ""
        return f"{table.name}.distinct({key})", table

    def frequencies(self, table):
        types = self.key_types(table)
        counts = f"{table.name}.map({self.key(table, types)}).frequencies(){self.hint()}"
        return self.projected(counts, [*_parts("r[0]", types), ("r[1]", "int")])

    def words(self, table):
        dice, word = self.dice, [("r", "str")]
        line = f"{expression(dice, table.fields(), 'str', 1)}{dice.choice(['', '.lower()', '.upper()'])}"
        cut = dice.choice(
            ["{}.split()", "{}.split()", "{}.split(' ')", "[w.strip(',') for w in {}.split() if w]"]
        )
        words = self.perhaps_filtered(f"{table.name}.flat_map(lambda r: {cut.format(line)})", word)
        key = expression(dice, word, "str", dice.randint(0, 1))
        forms = [
            f"map(lambda r: {key}).frequencies()",
            f"map(lambda r: ({key}, 1)).reduce_by_key(operator.add)",
        ]
        forms.append(
            f"aggregate_by(lambda r: {key}, a=agg.count(where=lambda r: len(r) > 1), b=agg.max(len))"
        )
        return self.projected(f"{words}.{dice.choice(forms)}", [("r[0]", "str"), ("r[1]", "int")])

    def hint(self):
        hints = [".hint(ship='range')", ".hint(local='sort')", ".hint(parallelism=3)"]
        return self.dice.choice([""] * 12 + hints)

    def reduce(self, table):
        dice, (pairs, key) = self.dice, self.keyed(table)
        types = dice.choices(["int", "int", "float", "str", "date"], k=dice.randint(1, 3))
        forms = [dice.choice(REDUCERS[type_ in ("str", "date") :]) for type_ in types]
        values = [expression(dice, table.fields(), type_, 1) for type_ in types]
        # A sum of quarters is the same in any order.
        quarters = "({0} if not math.isfinite({0}) else {0} % 64 // 0.25 / 4)"
        values = [
            quarters.format(x) if type_ == "float" else x for x, type_ in zip(values, types, strict=True)
        ]
        parts = zip(forms, _parts("a", types), _parts("b", types), strict=True)
        merge = f"lambda a, b: ({', '.join(form.format(a=a, b=b) for form, (a, _), (b, _) in parts)})"
        text = f"{pairs}.map_values(lambda r: ({', '.join(values)})).reduce_by_key({merge})"
        if dice.random() < 0.25:
            add = f"lambda a, r: (a[0] + 1, max(a[1], {expression(dice, table.fields(), 'int', 1)}))"
            text = f"{pairs}.fold_by_key((0, -5), {add}, lambda a, b: (a[0] + b[0], max(a[1], b[1])))"
            types = ["int", "int"]
        return self.projected(text + self.hint(), key + _parts("r[1]", types))

    def aggregate(self, table):
        dice, key, named, names = self.dice, self.key_types(table), [], []
        for name in LETTERS[: dice.randint(1, 3)]:
            number, any_type = dice.choice(["int?", "float?", "int"]), self.order(table)[0]
            form, given, result = dice.choice([
                ("count(where={})", "bool", "int"), ("sum({})", number, number.rstrip("?") + "?"),
                ("mean({})", number, "float?"), ("min({})", any_type + "?", any_type + "?"),
                ("max({})", any_type + "?", any_type + "?"), ("count_unique({})", key[0], "int"),
                ("largest(2, {})", "int?", "ints"), ("smallest(3, {})", "str?", "strs"),
                ("count()", "int", "int"),
            ])  # fmt: skip
            named.append(f"{name}=agg.{form.format(self.of_rows(table, given, 1))}")
            names.append((f"r.{name}", result))
        text = f"{table.name}.aggregate_by({self.key(table, key, columns=True)}, {', '.join(named)})"
        return self.projected(text, _parts("r.key", key) + names)

    def group(self, table):
        (pairs, key), (summaries, types) = self.keyed(table), self.summaries(table, 2)
        options = self.dice.choice(["", "", "", "partitions=2"])
        text = f"{pairs}.group_by_key({options}).map_values(lambda rows: ({summaries}))"
        return self.projected(text, key + _parts("r[1]", types))

    def best(self, table):
        """The first few of each key's values, with their places."""
        dice, (pairs, key), types = self.dice, self.keyed(table), self.order(table)
        n = dice.choice([1, 2, 3, 120])
        if dice.random() < 0.7:  # only rows that are alike then tie
            types = [*types, *self.order(table)]
            pairs, table = f"{pairs}.map_values({self.key(table, types)})", Table("", types, "tuple")
            rank = dice.choice(["None", "lambda r: r[::-1]"])
        else:
            rank = self.key(table, [types[0] + dice.choice(["", "?"])] if dice.random() < 0.6 else types)
        places = f"[(key, place, r) for place, r in enumerate(rows) if place < {n}]"
        groups = f"group_by_key({rank.replace('None', 'lambda r: r')}, reverse={dice.random() < 0.5})"
        forms = [f"{groups}.flat_map(lambda key, rows: {places})"]
        for method in "top_by_key", "bottom_by_key":
            forms.append(f"{method}({n}, {rank}).flat_map(lambda x: (lambda key, rows: {places})(*x))")
        return self.projected(f"{pairs}.{dice.choice(forms)}", [*key, ("r[1]", "int"), *table.fields("r[2]")])

    def cogroup(self, table):
        other = self.dice.choice(self.tables)
        key = self.key_types(table, other)
        left, right = (f"{x.name}.key_by({self.key(x, key)})" for x in (table, other))
        (first, types), (second, more) = self.summaries(table, 1), self.summaries(other, 1)
        both = f"({first.replace('rows', 'sides[0]')}{second.replace('rows', 'sides[1]')})"
        text = f"{left}.cogroup({right}).map_values(lambda sides: {both})"
        return self.projected(text, _parts("r[0]", key) + _parts("r[1]", types + more))

    def join(self, table):
        dice, other = self.dice, self.dice.choice(self.tables)
        how = dice.choice(["inner", "inner", "inner", "left", "right", "outer", "semi", "anti"])
        strategies = ["merge", "repartition", "bloom"] + ["broadcast", "sharded"] * (how != "outer")
        types = self.key_types(table, other)
        alike = {"int": "float", "float": "int?", "bool": "int", "str": "mixed", "int?": "mixed"}
        theirs = [alike.get(x, x) for x in types] if dice.random() < 0.2 else types
        keys = f"{self.key(table, types, True)}, {self.key(other, theirs, True)}"
        text = (
            f"{table.name}.join_on({other.name}, {keys}, {how!r}, {dice.choice([None] * 6 + strategies)!r})"
        )
        if how in ("semi", "anti"):
            return text, table
        names = []
        for index, side in enumerate((table, other)):
            fields = side.fields(f"r[{index}]")
            if how in ("outer", ("right", "left")[index]):
                optional = lambda type_: type_ if type_ == "mixed" else type_.rstrip("?") + "?"
                fields = [(f"({x} if r[{index}] else None)", optional(type_)) for x, type_ in fields]
            names += fields
        return self.projected(self.perhaps_filtered(text, names), names, depth=dice.randint(0, 1))

    def perhaps_filtered(self, text, names):
        test = lambda names: expression(self.dice, names, "bool")
        return f"{text}.filter({self.function('r', names, test)})" if self.dice.random() < 0.6 else text

    def cross(self, table):
        other = self.dice.choice(self.tables)
        names = table.fields("r[0]") + other.fields("r[1]")
        return self.projected(
            self.perhaps_filtered(f"{table.name}.cross({other.name}.limit(4))", names), names
        )

    def passing(self, table):
        forms = ["cache()", "shard(3)", "via('file')", "map_batches(lambda batch: batch, size=7)"]
        return f"{table.name}.{self.dice.choice([*forms, 'limit(2)', 'limit(40)'])}", table

    def side_input(self, table):
        self.pending.append(
            f"{(name := f'n{next(self.numbers)}')} = {self.dice.choice(self.tables).name}.count()"
        )
        return self.projected(table.name, [*table.fields(), (f"{name}.get()", "int")], depth=1)

    def iterate(self, table):
        row = lambda names: table.row([expression(self.dice, names, x, 1) for x in table.types])
        change, more = self.function("r", table.fields(), row), self.filter(table)[0]
        step = self.dice.choice([f"x.map({change})", f"x.map({change}).union({more})"])
        return f"{table.name}.iterate(lambda x: {step}{self.dice.choice(['', '.distinct()'])}, 2)", table


def _parts(text, types):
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
