"""A real `graftrec serve` process on a free loopback port."""

import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx


@contextmanager
def served(model, *flags, token="", script=None):
    """Yield a client. Its `process` is the server, and its `log` the file of what that said.

    A `script` runs in place of the command line, with the same arguments.
    """
    program = ["-m", "graftrec"] if script is None else ["-c", script]
    command = [sys.executable, *program, "serve", model, "--port=0", *map(str, flags)]
    with tempfile.NamedTemporaryFile() as log:
        process = subprocess.Popen(command, stderr=log, env=os.environ | {"GRAFTREC_TOKEN": token})
        said = Path(log.name)
        try:
            url = soon(lambda: process.poll() or re.search(r"http://\S+/", said.read_text()))
            assert process.poll() is None, said.read_text()
            with httpx.Client(base_url=url[0], timeout=60, trust_env=False) as client:
                client.process, client.log = process, said
                client.get("/health").raise_for_status()
                yield client
        finally:
            process.terminate()
            process.wait(30)


def soon(check, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.05)
    return result


def items_of(response):
    return [pick["item"] for pick in response.raise_for_status().json()["items"]]
