import gc
import os
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from planted import Clubs

import graftrec
from graftrec.cli import main

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")


def pytest_collection_modifyitems(items):
    """The files in this folder fit whole models and are the slowest. Started last, one of them
    would keep one core busy while the others idle.
    """
    items.sort(key=lambda test: test.path.parent != Path(__file__).parent)


def pytest_collection_finish():
    """Spare the garbage collector from walking through every imported library again and again."""
    gc.freeze()


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    """Where comparisons keep their runs, in place of the user's own cache."""
    # Unlike `mktemp`, this does not list every earlier test's folder.
    folder = Path(tempfile.mkdtemp(prefix="cache", dir=tmp_path_factory.getbasetemp()))
    monkeypatch.setattr("graftrec.cache.disk.user_cache_path", lambda name: folder)
    return folder


@pytest.fixture(scope="session")
def clubs():
    return Clubs.plant()


@pytest.fixture(scope="session")
def auto(clubs):
    """Shared by many tests: copy it before an update."""
    return graftrec.fit(*clubs.tables, quiet=True)


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("GRAFTREC_DATA")
    if not folder:
        pytest.skip("set GRAFTREC_DATA to a folder that holds ml-latest-small and ml-100k")
    return Path(folder)


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run the command line in this process. Returns the status, the output and the notes."""

    def run(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["graftrec", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return (stop.value.code or 0, *capsys.readouterr())

    return run
