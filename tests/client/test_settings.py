import os

import pytest

from stratoflow.client import ProgramError, Settings, SettingsError, packages
from tests.client.server import write


@pytest.fixture(autouse=True)
def home(here, monkeypatch):
    for name in [name for name in os.environ if name.startswith("STRATOFLOW_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("STRATOFLOW_HOME", str(here))


def test_flags_override_the_environment_which_overrides_the_file(here, monkeypatch):
    write(here / "settings.toml", 'port = 1\nworkers = 1\nslots = 5\nuploads = "shelf"')
    monkeypatch.setenv("STRATOFLOW_PORT", "2")
    monkeypatch.setenv("STRATOFLOW_WORKERS", "2")
    settings = Settings.load(port=3, workers=None)
    assert (settings.port, settings.workers, settings.slots) == (3, 2, 5)
    assert settings.uploads == str(here / "shelf")


@pytest.mark.parametrize(
    ("address", "endpoint"),
    [
        (None, ("http", "127.0.0.1", 8080)),
        ("box:81", ("http", "box", 81)),
        ("https://box/", ("https", "box", 443)),
        ("::1", ("http", "::1", 8080)),
        ("[::1]:81", ("http", "::1", 81)),
    ],
)
def test_addresses(address, endpoint):
    assert Settings.load(address=address).endpoint == endpoint


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("prot = 1", "unknown field `prot`"),
        ("port = 'http'", "`port`"),
        ("slots = 0", "`slots`"),
        ("port 1", "line 1"),
        ("token = 'secret'", "chmod 600"),
    ],
)
def test_a_wrong_file_is_named_with_its_fault(here, text, message):
    write(here / "settings.toml", text).chmod(0o644)
    with pytest.raises(SettingsError, match=rf"settings\.toml.*{message}"):
        Settings.load()


def test_a_folder_does_not_take_along_what_a_link_points_to(here):
    write(here / "job/__main__.py", "")
    (here / "job/key").symlink_to(write(here / "private", "secret"))
    with pytest.raises(ProgramError, match="is a link"):
        packages.pack("job")
