"""PYTEST_DONT_REWRITE: a rewritten `assert` is not the one in the source, and so would not be lifted."""

from stratoflow.udf import lift_items, lift_predicate
from tests.support.lifting import INTS, SMALL, STRINGS, cases, check


def parse(line):
    """A docstring is no obstacle."""
    user, count, _page = line.split(",")
    return user, len(count)


def head_and_tail(line):
    first, *middle, last = line.split(",")
    return middle if first else [last]


def only_the_rest(line):
    _, _, *rest = line.split(",")
    return rest


def checked(line):
    assert line, "empty"
    if line.startswith("a"):
        raise ValueError(f"bad line {line!r}")
    return 1


def validate(line):
    if len(line) > 3:
        raise ValueError(line)


def validated(line):
    validate(line)
    return "fine", [checked(part) for part in line.split("b")]


def counted(line):
    return len([validate(part) for part in line.split()])


@cases(parse, head_and_tail, only_the_rest, checked, validated, counted, lambda s: s > "a" and checked(s) > 0)
def test_unpacking_and_raising(function):
    check(function, STRINGS)


def grade(score, bonus, *, top=5):
    score += bonus
    if score > top:
        return "high", score
    elif score < 0:  # noqa: RET505
        score, label = -score, "negative"
    else:
        label: str = "low"
        if bonus:
            score *= 2
    (a, b), _ = (score, label), None
    return b, a


def maybe(a, b):
    unused = 1.5 if a else 0.5
    if b:
        unused = "of another type"  # noqa: F841
    if a is None:
        a = 0
    if a > b:
        return a - b
    return None


def scaled(factor):
    def scale(a, b=2, *others, **options):
        return a * factor + b + len(others) + options.get("extra", 0)

    return lambda a, b: scale(a) + scale(b=a, a=b) + scale(a, b, 1, 2, extra=b)


@cases(grade, maybe, scaled(3))
def test_statements(function):
    check(function, SMALL, SMALL)
    check(function, [*INTS, None], INTS)


def wanted(line):
    if not line:
        return None
    if "," in line:
        return line.split(",")[0]
    return len(line) > 2


def test_a_predicate_may_return_several_types():
    check(wanted, STRINGS, lift=lift_predicate)


def words(line):
    for word in line.split():
        word = word.lower()
        if word == "a":
            continue
        if len(word) < 6:
            yield word, 1


def framed(line):
    if not line:
        return
    yield "start"
    for part in line.split(","):
        assert part != "c"
        yield part
        yield from part.split()
    if "b" in line:
        yield "end"


@cases(words, framed)
def test_generators(function):
    check(function, STRINGS, lift=lift_items)
