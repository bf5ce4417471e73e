"""Against a server on loopback, with a generated archive."""

import hashlib
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from graftrec import downloading


@pytest.fixture
def archive(tmp_path_factory, monkeypatch):
    path = tmp_path_factory.mktemp("publisher") / "ml-100k.zip"
    with zipfile.ZipFile(path, "w") as packed:
        packed.writestr("ml-100k/u.data", "1\t2\t5\t881250949\n")
    handler = partial(SimpleHTTPRequestHandler, directory=path.parent)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(downloading, "PUBLISHER", f"http://127.0.0.1:{server.server_port}/")
        checksum = f"md5:{hashlib.md5(path.read_bytes()).hexdigest()}"
        monkeypatch.setitem(downloading.CHECKSUMS, "ml-100k", checksum)
        yield path
        server.shutdown()


def test_it_unpacks_the_set_shows_its_terms_and_never_overwrites(archive, cli, tmp_path):
    status, _, said = cli("download", "ml-100k", "-o", tmp_path / "data")

    assert status == 0
    assert "redistribution need their permission" in said
    assert [x.name for x in (tmp_path / "data").rglob("*")] == ["ml-100k", "u.data"]
    assert "is there already" in cli("download", "ml-100k", "-o", tmp_path / "data")[2]


@pytest.mark.parametrize(
    ("fault", "message"),
    [(lambda path: path.write_bytes(b"other"), "checksum"), (lambda path: path.unlink(), "404")],
)
def test_a_wrong_or_missing_archive_leaves_nothing(archive, cli, tmp_path, fault, message):
    fault(archive)

    status, _, said = cli("download", "ml-100k", "-o", tmp_path)

    assert (status, list(tmp_path.iterdir())) == (2, [])
    assert message in said.partition("error:")[2]


def test_an_unknown_name_lists_the_known_ones(cli):
    assert "ml-100k, ml-1m" in cli("download", "netflix")[2]
