"""Seeded scripts over awkward data. Each has one answer, but for the order of its rows and of its bags."""

import random
from pathlib import Path

from stratoflow.driver.options import Options
from stratoflow.pig.session import Session
from stratoflow.pig.settings import Setup
from stratoflow.pig.syntax import Parameters
from tests.pig.conformance.run import compare

MODES = {
    "default": Options(workers=0),
    "partitioned": Options(workers=0, partitions=3),
    "cramped": Options(workers=0, memory="30kB"),
}
UNTYPED, NUMBERS = "bytearray", ("int", "long", "double")
# Sums of these doubles are exact, in any order.
TEXTS = {
    "int": ["0", "1", "2", "3", "-7", "2147483647", "-2147483648", "", "3.7", " 2", "x", "0x1F"],
    "long": ["1", "2", "5", "9223372036854775807", "-9223372036854775808", "", "9007199254740993", "9" * 20],
    "double": ["0.5", "1", "2.25", "-1.5", "1e3", "", "NaN", "Infinity", "2.5d"],
    "chararray": ["a", "b", "a b", "", "Straße", "İ", "日本", "😀", "\uffee", "it's", "1", "\udcff"],
    "bigdecimal": ["1.5", "-2.25", "7", "", "1e-40", "1" * 40 + ".5", "0.000000000000000000001"],
    "biginteger": ["1", "-5", "12", "", "1" * 30, "-" + "7" * 45],
    UNTYPED: ["1", "2", "10", "3.5", "", "a", "é", "007", "\udcff"],
}
CONSTANTS = {
    "int": ["0", "2", "(-1)"],
    "long": ["1L", "5L"],
    "double": ["0.5", "2.0"],
    "chararray": ["'a'", "'é'", "''"],
    "bigdecimal": ["1.5BD"],
    "biginteger": ["12BI"],
    UNTYPED: [],
}
# {type} stands for an expression of that type.
FORMS = {
    "int": ["({int} + {int})", "({int} * {int})", "({int} / {int})", "((int){bytearray})", "((int){double})",
            "({bytearray} + 1)", "INDEXOF({chararray}, 'a', 0)", "((int){chararray})"],
    "long": ["({long} - {int})", "({long} * {long})", "SIZE({chararray})", "((long){bytearray})",
             "({long} % 3)"],
    "double": ["({double} + 0.25)", "((double){bytearray})", "FLOOR(ABS({double}))", "((double)({int} % 5))"],
    "chararray": ["UPPER({chararray})", "CONCAT({chararray}, {chararray})", "((chararray){bytearray})",
                  "SUBSTRING({chararray}, 0, 2)", "((chararray){long})", "REPLACE({chararray}, 'a|ß', '-')",
                  "REGEX_EXTRACT({chararray}, '(.)(.)', 2)"],
}  # fmt: skip


class Generator:
    """A relation is an alias and a dict of its fields' types. Field names are never used twice."""

    def __init__(self, seed):
        self.dice = random.Random(seed)
        self.names = (f"n{number}" for number in range(10**6))
        self.lines, self.files, self.scalars = [], {}, []
        self.relations = [self.load() for _ in range(2)]
        steps = [self.filter, self.foreach, self.group, self.group, self.cogroup, self.join, self.union]
        steps += [self.distinct, self.first, self.rank, self.scalar, self.split, self.cube, self.flatten]
        for _ in range(self.dice.randint(1, 5)):
            self.relations.append(self.dice.choice(steps)(*self.dice.choice(self.relations[-2:])))
        self.outputs = list(dict.fromkeys([self.relations[-1][0], self.dice.choice(self.relations[-3:])[0]]))

    def define(self, text, fields):
        self.lines.append(f"{(alias := next(self.names))} = {text};")
        return alias, fields

    def generated(self, start, items, end=""):
        fields = {next(self.names): type_ for _, type_ in items}
        listed = ", ".join(f"{text} AS {name}" for (text, _), name in zip(items, fields, strict=True))
        return self.define(f"{start} GENERATE {listed}{end}", fields)

    def renamed(self, text, types):
        return self.generated(f"FOREACH ({text})", [(f"${i}", type_) for i, type_ in enumerate(types)])

    def load(self):
        dice, path = self.dice, f"{next(self.names)}.tsv"
        types = ["int", "chararray", *dice.sample(list(TEXTS), dice.randint(1, 3))]
        pools = [TEXTS[type_][: dice.choice([3, 20])] for type_ in types]
        pools = [pool + pool[:1] * dice.choice([0, 0, 30]) for pool in pools]
        widths = [len(types)] * 9 + [dice.choice([1, len(types)])]
        rows = [map(dice.choice, pools[: dice.choice(widths)]) for _ in range(dice.choice([0, 1, 9, 30, 30]))]
        self.files[path] = "".join("\t".join(row) + "\n" for row in rows).encode(errors="surrogateescape")
        if dice.random() < 0.3:
            casts = [(f"${i}" if x == UNTYPED else f"({x})${i}", x) for i, x in enumerate(types)]
            return self.generated(f"FOREACH (FILTER (LOAD '{path}') BY $1 != 'b')", casts)
        fields = {next(self.names): type_ for type_ in types}
        return self.define(f"LOAD '{path}' AS ({', '.join(map(':'.join, fields.items()))})", fields)

    def value(self, fields, type_, depth=2):
        dice = self.dice
        own = [name for name, each in fields.items() if each == type_]
        if depth and type_ in FORMS and dice.random() < 0.5:
            if dice.random() < 0.2:
                then, otherwise = (self.value(fields, type_, depth - 1) for _ in range(2))
                return f"({self.condition(fields, depth - 1)} ? {then} : {otherwise})"
            form = dice.choice([x for x in FORMS[type_] if UNTYPED in fields.values() or UNTYPED not in x])
            return form.format(**{x: self.value(fields, x, depth - 1) for x in TEXTS if f"{{{x}}}" in form})
        return dice.choice(own * 5 + CONSTANTS[type_] + [x for x, each in self.scalars if each == type_] * 5)

    def any_value(self, fields):
        type_ = self.dice.choice(list(fields.values()))
        return self.value(fields, type_), type_

    def condition(self, fields, depth=1):
        dice, (name, type_) = self.dice, self.dice.choice(list(fields.items()))
        if depth and dice.random() < 0.3:
            left, right = self.condition(fields, 0), self.condition(fields, 0)
            return f"({left} {dice.choice(['AND', 'OR', 'AND NOT'])} {right})"
        other = self.value(fields, type_, depth)
        tests = [f"{symbol} {other}" for symbol in ("<", ">=", "!=", "<=", "==")] + ["IS NOT NULL"]
        return f"({name} {dice.choice([*tests, f'IN ({other}, {self.value(fields, type_, 0)})'])})"

    def order(self, fields):
        names = self.dice.sample(list(fields), len(fields))
        return ", ".join(name + self.dice.choice(["", " DESC"]) for name in names)

    def aggregate(self, bag, fields):
        name, type_ = self.dice.choice(list(fields.items()))
        forms = [("COUNT", "long"), ("COUNT_STAR", "long")]
        forms += [(each, "double" if type_ == UNTYPED else type_) for each in ("MIN", "MAX")]
        forms += [("SUM", {"int": "long", UNTYPED: "double"}.get(type_, type_))] * 2 * (type_ != "chararray")
        function, result = self.dice.choice(forms)
        return f"{function}({bag}.{name})", result

    def filter(self, alias, fields):
        return self.define(f"FILTER {alias} BY {self.condition(fields)}", fields)

    def foreach(self, alias, fields):
        return self.generated(f"FOREACH {alias}", [self.any_value(fields) for _ in range(3)])

    def flatten(self, alias, fields):
        words = f"FLATTEN(TOKENIZE({self.value(fields, 'chararray')}))", "chararray"
        return self.generated(f"FOREACH {alias}", [self.any_value(fields), words])

    def scalar(self, alias, fields):
        items = [self.aggregate(alias, fields) for _ in range(2)]
        one, own = self.generated(f"FOREACH (GROUP {alias} ALL)", items)
        self.scalars += [(f"{one}.{name}", type_) for name, type_ in own.items() if type_ != UNTYPED]
        return self.dice.choice([self.group, self.filter])(alias, fields)

    def group(self, alias, fields):
        dice, (key, type_) = self.dice, self.any_value(fields)
        by, type_ = ("ALL", "chararray") if dice.random() < 0.2 else (f"BY {key}", type_)
        grouped, _ = self.define(f"GROUP {alias} {by}", {})
        if dice.random() < 0.3:
            grouped, _ = self.define(
                f"FILTER {grouped} BY COUNT_STAR({alias}) > {self.value({}, 'long', 0)}", {}
            )
        bags, block = [alias], ""
        for _ in range(dice.randrange(3)):
            old, new = dice.choice(bags), next(self.names)
            first = f"ORDER {old} BY {self.order(fields)}; {new} = LIMIT {new} {dice.randrange(4)}"
            operator = dice.choice([f"FILTER {old} BY {self.condition(fields)}", f"DISTINCT {old}", first])
            block += f"{new} = {operator}; "
            bags.append(new)
        items = [("group", type_), *(self.aggregate(dice.choice(bags), fields) for _ in range(2))]
        name = dice.choice(list(fields))
        column = f"{bags[-1]}.{name}"
        items += dice.choice(
            [[], [], *([(f"FLATTEN({x})", fields[name])] for x in (column, f"TOP(2, 0, {column})"))]
        )
        return self.generated(f"FOREACH {grouped} {{ {block}", items, "; }")

    def meeting(self, alias, fields):
        """Another relation, and a key for each of the two."""
        other, own = self.dice.choice(self.relations)
        other, own = self.renamed(f"FILTER {other} BY true", own.values())
        shared = [type_ for type_ in fields.values() if type_ in own.values()] or ["int"]
        types = [self.dice.choice(shared) for _ in range(self.dice.choice([1, 1, 2]))]
        keys = [", ".join(self.value(each, type_, 1) for type_ in types) for each in (fields, own)]
        return other, own, *(f"({key})" for key in keys)

    def cogroup(self, alias, fields):
        other, own, left, right = self.meeting(alias, fields)
        items = [self.aggregate(alias, fields), self.aggregate(other, own)]
        inner = self.dice.choice(["", "INNER"])
        return self.generated(f"FOREACH (COGROUP {alias} BY {left}, {other} BY {right} {inner})", items)

    def join(self, alias, fields):
        other, own, left, right = self.meeting(alias, fields)
        how = self.dice.choice(["", "", "LEFT", "RIGHT", "FULL"])
        strategies = ["", "", "USING 'skewed'"] + ["USING 'bloom'"] * (how != "FULL")
        strategies += ["USING 'replicated'"] * (how in ("", "LEFT")) + ["USING 'merge'"] * (not how)
        text = f"JOIN {alias} BY {left} {how}, {other} BY {right} {self.dice.choice(strategies)}"
        joined, _ = self.define(text, {})
        kept = self.dice.sample([*fields.items(), *own.items()], 3)
        return self.generated(f"FOREACH (FILTER {joined} BY {self.condition(fields | own)})", kept)

    def union(self, alias, fields):
        other, _ = self.filter(alias, fields)
        return self.define(f"UNION {self.dice.choice(['', 'ONSCHEMA'])} {alias}, {other}", fields)

    def distinct(self, alias, fields):
        return self.define(f"DISTINCT {alias} {self.dice.choice(['', 'PARALLEL 2'])}", fields)

    def first(self, alias, fields):
        return self.define(
            f"LIMIT (ORDER {alias} BY {self.order(fields)}) {self.dice.choice([1, 7])}", fields
        )

    def rank(self, alias, fields):
        by = f"{self.dice.choice(list(fields))} {self.dice.choice(['', 'DESC', 'DENSE'])}"
        return self.renamed(f"RANK {alias} BY {by}", ["long", *fields.values()])

    def split(self, alias, fields):
        some, rest = next(self.names), next(self.names)
        self.lines.append(f"SPLIT {alias} INTO {some} IF {self.condition(fields)}, {rest} OTHERWISE;")
        self.relations.append((some, fields))
        return rest, fields

    def cube(self, alias, fields):
        names = list(fields)[:2]
        cubed = f"CUBE {alias} BY {self.dice.choice(['CUBE', 'ROLLUP'])}({', '.join(names)})"
        items = [(f"group.${i}", fields[name]) for i, name in enumerate(names)]
        return self.generated(f"FOREACH ({cubed})", [*items, ("COUNT_STAR(cube)", "long")])


def difference(seed, folder: Path):
    """How a script's answer in one of the modes differs from that with the optimizer off, if it does."""
    made = Generator(seed)
    for name, content in made.files.items():
        (folder / name).write_bytes(content)
    mode = made.dice.choice(list(MODES))

    def answer(name, options):
        stores = [f"STORE {alias} INTO '{name}/{alias}';" for alias in made.outputs]
        Session(Setup(options)).run(
            "\n".join([f"cd {folder}", *made.lines, *stores]), "s.pig", Parameters(str)
        )
        parts = sorted((folder / name).glob("*/part-*"))
        lines = (f"{x.parent.name}\t{line!a}" for x in parts for line in x.read_bytes().splitlines())
        return "\n".join(lines).replace("-0.0", "0.0")

    found = compare(answer("plain", Options(workers=0, optimize=False)), answer(mode, MODES[mode]), False)
    return found and "\n".join([mode, *made.lines, found])
