import pytest

from stratoflow.cli import main
from tests.pig.client.support import PEOPLE, Outcome, write


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """A working folder that holds people.tsv, with a home beside it."""
    for name in ("work", "home"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    write("people.tsv", PEOPLE)
    return tmp_path / "work"


@pytest.fixture
def command(capfd, monkeypatch):
    """The `stratoflow` command, in this process."""
    monkeypatch.setattr("sys.argv", ["stratoflow"])

    def run(*arguments):
        with pytest.raises(SystemExit) as ending:
            main(list(arguments))
        return Outcome(ending.value.code, *capfd.readouterr())

    return run


@pytest.fixture
def pig(command):
    """Runs a script's text as s.pig."""
    return lambda text, *flags: command("pig", *flags, write("s.pig", text))
