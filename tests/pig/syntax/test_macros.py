from pathlib import Path

import pytest

from stratoflow.pig.errors import PigError
from tests.pig.syntax.support import brief, parse, reader, refusal

COUNT = """DEFINE tally(rel, key) RETURNS out {
    g = GROUP $rel BY $key; -- }
    $out = FOREACH g { d = DISTINCT $rel; GENERATE group, COUNT(d), '}'; }
}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def expanded(text, *options):
    result = reader(*options).dry_run(text).expanded
    assert parse(result) == parse(text, *options)
    return result.splitlines()


def test_each_call_has_its_own_aliases():
    assert expanded(COUNT + "b = tally(a, $0); c = tally(b, '(x, y)');")[::2] == [
        "macro_tally_g_0 = GROUP a BY $0;",
        "macro_tally_g_1 = GROUP b BY (x, y);",
    ]


def test_fields_named_after_private_aliases_follow_them():
    text = """DEFINE m(r) RETURNS x, y {
        l = DISTINCT $r; j = JOIN l BY k, $r BY k; $x = FOREACH j GENERATE l::k, $r::k, t.l; $y = j; }
        p, q = m(a);"""
    assert expanded(text)[2:] == [
        "p = FOREACH macro_m_j_0 GENERATE macro_m_l_0::k, a::k, t.l;",
        "q = macro_m_j_0;",
    ]


def test_nested_calls_are_renamed_by_both_macros():
    text = COUNT + "DEFINE save(r) RETURNS void { t = tally($r, k); STORE t INTO '$DIR'; }; save(a);"
    assert expanded(text, "DIR=o", "r=hidden") == [
        "macro_save_macro_tally_g_0_0 = GROUP a BY k;",
        "macro_save_t_0 = FOREACH macro_save_macro_tally_g_0_0 "
        "{ d = DISTINCT a; GENERATE group, COUNT(d), '}'; }",
        "STORE macro_save_t_0 INTO 'o';",
    ]


def test_a_declaration_stays_inside_its_macro():
    macro = "DEFINE m() RETURNS o {\n%declare P 'in'\n$o = LOAD '$P'; }\na = m();\n"
    assert expanded(macro + "b = LOAD '$P';", "P=out") == ["a = LOAD 'in';", "b = LOAD 'out';"]


def test_a_dry_run_leaves_definitions_alone():
    assert reader("key=1").dry_run(COUNT + "cat $key").substituted == COUNT + "cat 1"


def test_an_error_in_a_macro_names_every_call():
    Path("lib.pig").write_text("DEFINE f(r) RETURNS o {\n  $o = FILTER $r BY x = 1;\n}")
    error = refusal("IMPORT 'lib.pig';\nDEFINE g(r) RETURNS o { $o = f($r); }\nb = g(long_name);")
    assert (str(error.at), error.at.text) == ("lib.pig:2:23", "  $o = FILTER $r BY x = 1;")
    assert error.at.notes == ("in the macro f, called at s.pig:2:30", "in the macro g, called at s.pig:3:5")


@pytest.mark.parametrize(("text", "message"), [
    ("b = tally(a);", "arguments for the macro tally: 1, not 2"),
    ("tally(a, k);", "results for the macro tally: 0, not 1"),
    ("b = taly(a, k);", "Did you mean tally?"),
    ("b = tally(a, x.y);", "Expected ')'"),
    (COUNT, "already defined"),
    ("DEFINE m() RETURNS o { o = LOAD 'x'; }", "never assigns"),
    ("DEFINE m() RETURNS void { DUMP a; } m();", "cannot be used in a macro"),
    ("DEFINE m() RETURNS void { DEFINE n() RETURNS void {} } m();", "inside another"),
    ("DEFINE m() RETURNS void { a = LOAD 'x' AS (a); } m();", "share the name"),
    ("DEFINE m() RETURNS void { n(); } DEFINE n() RETURNS void { m(); } m();", "calls itself"),
    ("IMPORT 'none.pig';", "no file none.pig"),
])  # fmt: skip
def test_refusals(text, message):
    assert message in str(refusal(COUNT + text))


def test_imports_search_the_path_and_happen_once():
    Path("lib").mkdir()
    Path("lib/m.pig").write_text("%default P x\nREGISTER '$P.jar';" + COUNT)
    text = "IMPORT 'm.pig'; IMPORT 'lib/m.pig'; b = tally(a, k);"
    assert len(list(reader(import_path="none, lib").read(text))) == 3
    assert parse("SET pig.import.search.path 'lib';" + text)[1].path == "x.jar"
    mapped = reader(locate=lambda path: path.replace("hdfs://nn", "lib"))
    assert len(list(mapped.read("IMPORT 'hdfs://nn/m.pig';"))) == 1
    with pytest.raises(PigError, match="no file"):
        list(reader(import_path="lib").read("IMPORT './m.pig';"))


def test_files_that_import_each_other_are_read_once():
    Path("a.pig").write_text("IMPORT 'b.pig'; a = LOAD 'a';")
    Path("b.pig").write_text("IMPORT './a.pig'; b = LOAD 'b';")
    assert [statement.alias for statement in reader().read("IMPORT 'a.pig';")] == ["b", "a"]


def test_a_failed_import_can_be_repeated():
    session = reader()
    Path("m.pig").write_text(COUNT + "oops")
    with pytest.raises(PigError):
        list(session.read("IMPORT 'm.pig';"))
    Path("m.pig").write_text(COUNT)
    assert (
        brief(next(session.read("IMPORT 'm.pig'; b = tally(a, k);")).value.inputs) == "[Keyed(a [k] False)]"
    )
