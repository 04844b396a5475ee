from pathlib import Path

import pytest

from stratoflow.pig.errors import PigError
from stratoflow.pig.syntax import ast
from tests.pig.syntax.support import brief, reader


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def flattened(session, statements):
    for statement in statements:
        if isinstance(statement, ast.Run):
            yield from flattened(*session.call(statement.script, isolated=statement.isolated))
        else:
            yield statement


def run(text):
    session = reader()
    return list(flattened(session, session.read(text)))


def test_macros_and_parameters_outlast_a_line_and_an_error():
    session = reader()
    assert list(session.read("%declare P x")) == []
    assert list(session.read("DEFINE m() RETURNS o { $o = LOAD '$P'; }")) == []
    with pytest.raises(PigError):
        list(session.read("a = m(1);"))
    assert brief(list(session.read("a = m();"))) == "[Assign(a Load(x - -) -)]"


@pytest.mark.parametrize("text", [
    "", "-- c", "dump a", "a = LOAD 'x';", "b = FOREACH a { GENERATE x; }", "DEFINE m() RETURNS void {}",
    "%declare A `date`", "a = unknown();", "b = FILTR a", "a = LOAD 'x", "a = LOAD '$missing'",
])  # fmt: skip
def test_complete_input(text):
    assert reader().is_complete(text)


@pytest.mark.parametrize("text", [
    "a =", "a = b", "a = LOAD 'x;'", "dump a; b = FILTER a BY -- ;", "b = FOREACH a { GENERATE x;",
    "b = FOREACH a { c", "b = FOREACH a GENERATE {(1)}", "DEFINE m(r) RETURNS o { $o = DISTINCT $r;", "/* c",
    "b = STREAM a THROUGH `x;", "a = LOAD 'x' USING S('{\n", "%declare A 'x\n", "a, b", "a = RANK",
])  # fmt: skip
def test_incomplete_input(text):
    assert not reader().is_complete(text)


def test_asking_changes_nothing():
    session = reader()
    assert session.is_complete("%declare A 1")
    with pytest.raises(PigError, match="no value"):
        list(session.read("cat $A"))


def test_run_shares_macros_and_exec_does_not():
    Path("child.pig").write_text("%declare A inner\nDEFINE m() RETURNS o { $o = LOAD 'm'; }\ncat $B$C")
    text = "%declare A outer\n%declare B b\n{} -param C=c child.pig\ncat $A\na = m();"
    assert (
        brief(run(text.format("run"))) == "[Command(cat [bc]) Command(cat [outer]) Assign(a Load(m - -) -)]"
    )
    with pytest.raises(PigError, match="no macro m"):
        run(text.format("exec"))


def test_a_script_that_runs_itself_is_refused():
    Path("loop.pig").write_text("run loop.pig")
    with pytest.raises(PigError, match="30 levels"):
        run("run loop.pig")


def test_a_missing_script_is_placed():
    with pytest.raises(PigError, match=r":2:1: Cannot read none\.pig"):
        run("\nexec none.pig")
