"""The library inside someone else's program."""

import os
import subprocess
import sys

import nbformat
from nbclient import NotebookClient

PROGRAM = """
import logging, os, random, sys, warnings
import numpy, scipy.linalg, sklearn.linear_model, threadpoolctl, torch

def state():
    pools = sorted((x["filepath"], x["num_threads"]) for x in threadpoolctl.threadpool_info())
    seeds = random.getstate(), numpy.random.get_state()[1].tolist(), torch.get_rng_state().tolist()
    loggers = logging.root, logging.getLogger("graftrec")
    return pools, torch.get_num_threads(), seeds, [(x.level, x.handlers[:]) for x in loggers]

before = state()
import graftrec
from graftrec.ranking import combiner
combiner._BLOCK_CELLS //= 1024  # Many blocks, so that threads are used.
graftrec.demo(sys.argv[1], quiet=True).recommend()
assert state() == before
"""


def test_it_is_quiet_and_leaves_seeds_threads_and_logging_alone(tmp_path):
    result = subprocess.run(
        [sys.executable, "-c", PROGRAM, tmp_path],
        capture_output=True,
        env=os.environ | {"OMP_NUM_THREADS": "2"},
    )
    assert (result.returncode, result.stdout, result.stderr) == (0, b"", b"")


def test_a_notebook_shows_progress_and_a_summary(clubs, tmp_path):
    clubs.events.to_csv(tmp_path / "events.csv", index=False)
    cells = (
        "import graftrec",
        "graftrec.fit('events.csv', model='mf')",
        "graftrec.inspect('events.csv')",
    )
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    client, updates = NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}), []
    process = client.process_message
    client.process_message = lambda message, *rest: (
        updates.append(str(message["content"].get("data"))) or process(message, *rest)
    )

    imported, fitted, inspected = (cell.outputs for cell in client.execute().cells)

    assert not imported
    assert any("mf 2/300 loss" in each for each in updates)
    assert "\nvalidation NDCG@10" in fitted[-1].data["text/plain"]
    assert inspected[-1].data["text/plain"].startswith("events.csv: ")
    assert "stream" not in {each.output_type for each in fitted}
