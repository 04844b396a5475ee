import pytest

from stratoflow.pig.errors import PigError
from tests.pig.syntax.support import brief, parse, reader, refusal


def path(text, *options):
    return parse(text, *options)[-1].value.path


@pytest.mark.parametrize(("text", "options", "expected"), [
    ("%default A d\n%DECLARE B e\n%default C f\na = LOAD '$A$B$C';", ["A=1", "B=2"], "1ef"),
    ("a = LOAD '${A}_x/$AB/\\$A/$1/$';", ["A=1", "AB=2"], "1_x/2/$A/$1/$"),
    ("%declare A 1\n%declare A '${A}2'\na = LOAD '$A';", [], "12"),
    ("%declare A /* why */ logs/*/x -- $no\na = LOAD '$A'; /* $no */", [], "logs/*/x"),
    ('%default A "x y";\na = LOAD \'-- $A\';', [], "-- x y"),
    ("%declare A '\\'x\\''\na = LOAD $A;", [], "x"),
    ("%declare A '\\t'\na = LOAD '$A';", [], "\t"),
    ("%declare A '\\$B'\na = LOAD '$A';", [], "$B"),
    ("a = LOAD '$B';", ["A = two words", "B='$A=3'"], "two words=3"),
    ("$S", ["S=a = LOAD 'x';"], "x"),
    ("a = LOAD '%declare x';", [], "%declare x"),
    ("rmf a/*/b\nsh echo it's\na = LOAD '$A'; -- $no */", ["A=1"], "1"),
])  # fmt: skip
def test_substitution(text, options, expected):
    assert path(text, *options) == expected


def test_backticks_go_to_the_given_shell_unless_a_default_is_not_needed():
    ran = []
    shell = lambda command: ran.append(command) or " out\n"
    text = "%default A `never`\n%declare B `echo '$A'`\ncat $B $C"
    statements = reader("A=1", "C=`first`", shell=shell).read(text)
    assert brief(list(statements)) == "[Command(cat [out out])]"
    assert ran == ["first", "echo '1'"]


def test_a_failed_command_is_placed():
    def shell(command):
        raise PigError("exit status 1")

    with pytest.raises(PigError, match=r"s:2:12: The command for \$A failed: exit status 1"):
        list(reader(shell=shell).read("\n%declare A `false`", "s"))


def test_parameter_files(tmp_path):
    file = tmp_path / "p"
    file.write_bytes(b"\xef\xbb\xbf# c\r\n\r\nA = x y # c\r\nB='#$A'\r\nC=1\r\nD = \"\"")
    session = reader()
    session.parameters.load(["C=2"], [str(file)])
    assert session.dry_run("cat $A|$B|$C|$D|").substituted == "cat x y|#x y|2||"
    file.write_text("A = 1\nB 2\n")
    with pytest.raises(PigError, match="p:2:1"):
        session.parameters.load(files=[str(file)])


@pytest.mark.parametrize("option", ["A", "A=", "1=2"])
def test_malformed_options(option):
    with pytest.raises(PigError, match="NAME=VALUE"):
        reader(option)


@pytest.mark.parametrize(("text", "remedy"), [
    ("cat $INPT", "Did you mean $INPUT?"),
    ("cat $INPUT_old", "Did you mean ${INPUT}_old?"),
    ("cat $z", "-param z=VALUE"),
    ("%declare A = 1", "no equals sign"),
    ("%declare A 'open", "both quotes"),
])  # fmt: skip
def test_remedies(text, remedy):
    assert remedy in refusal(text, "INPUT=x").remedy


def test_positions_are_those_before_substitution():
    text = "%declare C 'x > 1\nAND y'\nb = FILTER a BY $C AND z = 1;"
    assert str(refusal(text).at) == "s.pig:3:26"
    inside = refusal("b = FILTER a BY $C;", "C=x = 1")
    assert (str(inside.at), inside.at.notes) == ("s.pig:1:17", ("where $C is x = 1",))
