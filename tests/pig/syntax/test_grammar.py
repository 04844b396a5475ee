import pickle
from decimal import Decimal

import pytest

from stratoflow.pig.syntax import ast, parse_schema
from tests.pig.syntax.support import brief, parse


def value(text):
    return parse(f"b = FOREACH a GENERATE {text};")[0].value.items[0].value


@pytest.mark.parametrize(("text", "kind", "expected"), [
    ("007", "int", 7),
    ("-2147483648", "int", -(2**31)),
    ("3000000000l", "long", 3_000_000_000),
    (".5", "double", 0.5),
    ("1e3", "double", 1000.0),
    ("2F", "float", 2.0),
    ("1.50BD", "bigdecimal", Decimal("1.50")),
    ("99999999999999999999bi", "biginteger", 10**20 - 1),
    ("True", "boolean", True),
    ("NULL", "null", None),
    (r"'a\tb\'\\\u00e9\ud83d\ude00 -- /* ;'", "chararray", "a\tb'\\é😀 -- /* ;"),
    (r"'\\u0001'", "chararray", r"\u0001"),
])  # fmt: skip
def test_literals(text, kind, expected):
    literal = value(text)
    assert (literal.type, repr(literal.value)) == (kind, repr(expected))


@pytest.mark.parametrize(("text", "tree"), [
    ("a - b * c % 2 + d", "Arithmetic(a [- Arithmetic(b [* c % 2]) + d])"),
    ("(a - b) / -c", "Arithmetic(Arithmetic(a [- b]) [/ Negate(c)])"),
    ("a -1", "Arithmetic(a [- 1])"),
    ("(Int)a.b * 2", "Arithmetic(Cast(int Dereference(a [b])) [* 2])"),
    ("(bag{tuple(int)})$1", "Cast(BagType(- TupleType([Field(- int)])) Column(1))"),
    ("([int])m", "Cast(MapType(- int) m)"),
    ("([])m", "Cast(MapType(- -) m)"),
    ("x::y.($0, z)#'k'", "Lookup(Dereference(x::y [Column(0) z]) k)"),
    ("GROUP.rank", "Dereference(group [rank])"),
    ("org.in.filter.F(*, a..b, ..$2, $3..).x", "Dereference(Call(org.in.filter.F "
        "[Star Range(a b) Range(- Column(2)) Range(Column(3) -)]) [x])"),
    (r"a.B\$C()", "Call(a.B$C [])"),
    ("LEFT(a)", "Call(LEFT [a])"),
    ("(a > 1 ? 'x' : null)", "Conditional(Comparison(> a 1) 'x' None)"),
    ("((a IS NULL) ? b : c)", "Conditional(IsNull(a False) b c)"),
    ("CASE a WHEN 1 THEN b ELSE end END", "Case(a [[1 b]] end)"),
    ("CASE WHEN (a) THEN (b) WHEN c THEN d END", "Case(- [[a b] [c d]] -)"),
    ("(a)", "a"),
    ("(1)", "TupleLiteral([1])"),
    ("(-1)", "-1"),
    ("('-')", "TupleLiteral(['-'])"),
    ("(a, 1)", "Call(TOTUPLE [a 1])"),
    ("(*)", "Call(TOTUPLE [Star])"),
    ("{(1), ()}", "BagLiteral([TupleLiteral([1]) TupleLiteral([])])"),
    ("{(a), (b)}", "Call(TOBAG [a b])"),
    ("['k'#{(1)}, 'j'#[]]", "MapLiteral([[k BagLiteral([TupleLiteral([1])])] [j MapLiteral([])]])"),
    ("['k', v]", "Call(TOMAP ['k' v])"),
    ("INVOKE&java.Long.valueOf(a)", "Invoke(- java.Long.valueOf [a])"),
])  # fmt: skip
def test_expressions(text, tree):
    assert brief(value(text)) == tree


@pytest.mark.parametrize(("text", "tree"), [
    ("a OR NOT b AND c OR d", "Or([a And([Not(b) c]) d])"),
    ("(a OR b) AND NOT (c eq 'x')", "And([Or([a b]) Not(Comparison(== c 'x'))])"),
    ("NOT a + 1 IN (1, -2)", "Not(In(Arithmetic(a [+ 1]) [1 -2]))"),
    ("a is not null and b Matches 'x'", "And([IsNull(a True) Comparison(matches b 'x')])"),
])  # fmt: skip
def test_conditions(text, tree):
    assert brief(parse(f"b = FILTER a BY {text};")[0].value.condition) == tree


@pytest.mark.parametrize(("text", "tree"), [
    ("a, b:CharArray, int", "[Field(a -) Field(b chararray) Field(- int)]"),
    ("t:tuple(a), u:(a), v:()", "[Field(t TupleType([Field(a -)])) Field(u TupleType([Field(a -)])) "
        "Field(v TupleType([]))]"),
    ("b:bag{t:tuple()}, c:{()}, d:{}, {null:()}", "[Field(b BagType(t TupleType([]))) "
        "Field(c BagType(- TupleType([]))) Field(d BagType(- -)) Field(- BagType(- TupleType([])))]"),
    ("m:map[], n:[v:[int]]", "[Field(m MapType(- -)) Field(n MapType(v MapType(- int)))]"),
])  # fmt: skip
def test_schemas(text, tree):
    assert brief(parse_schema(text)) == tree
    assert parse(f"a = LOAD 'x' AS ({text});")[0].value.schema == parse_schema(text)


@pytest.mark.parametrize(("text", "tree"), [
    ("LOAD 'p' USING PigStorage AS line:chararray",
        "Load(p FunctionSpec(PigStorage -) [Field(line chararray)])"),
    ("LOAD 'p' USING a.B('x\ny', '')", "Load(p FunctionSpec(a.B [x\ny ]) -)"),
    ("a", "a"),
    ("rank", "rank"),
    ("(DISTINCT @ PARTITION BY p.Q)", "Distinct(Previous p.Q)"),
    ("GROUP a ALL", "Group([Keyed(a - False)] - -)"),
    ("COGROUP a BY (x, y) INNER, c BY * OUTER USING 'Merge'",
        "Group([Keyed(a [x y] True) Keyed(c [Star] False)] merge -)"),
    ("GROUP a BY ((x, y))", "Group([Keyed(a [Call(TOTUPLE [x y])] False)] - -)"),
    ("GROUP a BY (x + y) * 2", "Group([Keyed(a [Arithmetic(Arithmetic(x [+ y]) [* 2])] False)] - -)"),
    ("GROUP a BY (int)x", "Group([Keyed(a [Cast(int x)] False)] - -)"),
    ("JOIN a BY (1) LEFT OUTER, c BY $0.. USING 'repl'",
        "Join([Keyed(a [1] False) Keyed(c [Range(Column(0) -)] False)] left replicated -)"),
    ("CUBE a BY CUBE(x), ROLLUP(y, z)", "Cube(a [Dimensions(cube [x]) Dimensions(rollup [y z])])"),
    ("CROSS a, (LIMIT c n.x PARALLEL 2)", "Cross([a Inline(Limit(c Dereference(n [x])) 2)] -)"),
    ("UNION ONSCHEMA a, c", "Union([a c] True)"),
    ("ORDER a BY x DESC, (y), z .. ASC USING C",
        "Order(a [SortKey(x True) SortKey(y False) SortKey(Range(z -) False)] FunctionSpec(C -))"),
    ("RANK rank BY * DESC DENSE", "Rank(rank [SortKey(Star True)] True)"),
    ("RANK (DISTINCT a)", "Rank(Inline(Distinct(a -) -) [] False)"),
    ("SAMPLE a 0.1", "Sample(a 0.1)"),
    ("STREAM a THROUGH `cut -d';'` AS (x)",
        "Stream(a StreamCommand(cut -d';' [] [] [] []) [Field(x -)])"),
    ("NATIVE 'j' ('k') STORE a INTO 'i' LOAD 'o' `go`", "Native(j [k] Store(a i -) Load(o - -) go)"),
    ("FOREACH a GENERATE FLATTEN(x) AS (p, q), x .. AS r",
        "Foreach(a [] [Generated(x True [Field(p -) Field(q -)]) Generated(Range(x -) False [Field(r -)])])"),
    ("FOREACH a { f = FILTER t.(x) BY x; o = ORDER f BY *; d = DISTINCT $1; l = LIMIT o 3; c = CROSS d, l;"
     " e = FOREACH c GENERATE x; n = COUNT(e); GENERATE n; }",
        "Foreach(a [NestedAssign(f NestedFilter(Dereference(t [x]) x)) "
        "NestedAssign(o NestedOrder(f [SortKey(Star False)] -)) NestedAssign(d NestedDistinct(Column(1))) "
        "NestedAssign(l NestedLimit(o 3)) NestedAssign(c NestedCross([d l])) "
        "NestedAssign(e NestedForeach(c [Generated(x False -)])) NestedAssign(n Call(COUNT [e]))] "
        "[Generated(n False -)])"),
])  # fmt: skip
def test_operators(text, tree):
    (statement,) = parse(f"b = {text};")
    assert brief(statement.value) == tree


@pytest.mark.parametrize(("text", "trees"), [
    ("=> DISTINCT @ PARALLEL 3;", "Assign(- Distinct(Previous -) 3)"),
    ("set = a; ls = set; count = ls;", "Assign(set a -) Assign(ls set -) Assign(count ls -)"),
    ("x = STORE a INTO 'o' USING S();", "Store(a o FunctionSpec(S []))"),
    ("SPLIT a INTO b IF x, c OTHERWISE ALL;", "Split(a [Branch(b x)] Otherwise(c True))"),
    ("ASSERT a BY x, 'no';", "Assert(a x no)"),
    ("DEFINE F a.B('1');", "Define(F FunctionSpec(a.B [1]))"),
    ("DEFINE c `go` OUTPUT(stdout, 'o') INPUT('i' USING S) SHIP() CACHE('c#d') STDERR('e' LIMIT 5);",
        "Define(c StreamCommand(go [StreamChannel(i FunctionSpec(S -))] "
        "[StreamChannel(- -) StreamChannel(o -)] [] [c#d]))"),
    ("REGISTER lib/*.jar\nregister 'f.py' using jython as f; /* c */",
        "Register(lib/*.jar - -) Register(f.py jython f)"),
    ("set job.name 'a; b' -- c\r\nSET x 1;set x\nset", "Set(job.name a; b) Set(x 1) Set(x -) Set(- -)"),
    ("DUMP a--why\n\\d\n\\de a::b\ndescribe @;", "Dump(a) Dump(Previous) Describe(a::b) Describe(Previous)"),
    ("explain -brief -dot -out o -param a=1 -script s b", "Explain(b Script(s [a=1] []) o dot True)"),
    ("\\i a\n\\e", "Illustrate(a - -) Explain(- - - text False)"),
    ("run -param_file f s.pig\nexec", "Run(Script(s.pig [] [f]) False) Run(- True)"),
    ("fs -ls /logs/*/{a,b} /* c */ x\nrmf 'o'", "Command(fs [-ls /logs/*/{a,b} x]) Command(rmf [o])"),
    ("sh echo 'a;b' it's\ncopyToLocal a b", "Command(sh [echo a;b it's]) Command(copytolocal [a b])"),
    ("history -n;aliases;\\q\nnot Pig", "Command(history [-n]) Command(aliases []) Command(quit [])"),
    ("\ufeff#!/usr/bin/pig\n;; b = FOREACH a { GENERATE *; }\rpwd",
        "Assign(b Foreach(a [] [Generated(Star False -)]) -) Command(pwd [])"),
])  # fmt: skip
def test_statements(text, trees):
    assert brief(parse(text)) == f"[{trees}]"


def test_nodes_are_values_that_remember_their_place():
    first, second = parse("b = LIMIT a 1;\n  b = LIMIT a 1;")
    assert first == second == pickle.loads(pickle.dumps(first))
    assert hash(first) == hash(second)
    assert str(second.value.count.at) == "s.pig:2:15"
    assert ast.Name("a", at=first.at) != ast.Alias("a", at=first.at)
    with pytest.raises(AttributeError):
        first.alias = "c"
