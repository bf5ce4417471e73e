"""A fit that is interrupted and resumed gives the model that it would have given."""

import itertools

import pytest
from planted import Clubs

import graftrec
from graftrec.cache.checkpoints import Checkpoints
from graftrec.nn.backbones import BACKBONES
from graftrec.nn.temporal import TEMPORAL
from graftrec.training.trainer import Trainer

CLUBS = Clubs.plant()
NETWORKS = [*BACKBONES, *TEMPORAL, "jodie:fusion=cross", "lightgcn:dropout=1"]


def fit(model, **arguments):
    tables = CLUBS.reviewed, *CLUBS.tables[1:]
    return graftrec.fit(*tables, model=model, quiet=True, **arguments)


def interrupt(monkeypatch, after, model, **arguments):
    """Stop the fit just after its nth checkpoint. Returns whether it got that far."""
    keep, kept = Checkpoints.keep, itertools.count(1)

    def keep_and_stop(*each):
        keep(*each)
        if next(kept) == after:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Checkpoints, "keep", keep_and_stop)
        try:
            fit(model, checkpoint_every=0, **arguments)
        except KeyboardInterrupt:
            return True
    return False


def count_epochs(monkeypatch):
    epoch, calls = Trainer.epoch, []
    monkeypatch.setattr(Trainer, "epoch", lambda *each: calls.append(1) or epoch(*each))
    return calls


@pytest.mark.parametrize("model", NETWORKS)
def test_every_network_goes_on_from_its_epoch(model, monkeypatch, cache):
    arguments = {"options": {"epochs": 4, "dim": 8}, "validate": "none"}
    expected = fit(model, **arguments).recommend()
    assert interrupt(monkeypatch, 2, model, **arguments)
    epochs = count_epochs(monkeypatch)

    assert fit(model, **arguments).recommend().equals(expected)

    assert len(epochs) == 2
    assert not list(cache.rglob("*.run"))


@pytest.mark.parametrize(
    "model", ["auto:epochs=2", "ease", "graphtransfer:epochs=2,side_epochs=2,dim=8"]
)
def test_a_validated_fit_resumes_from_any_of_its_checkpoints(model, monkeypatch):
    expected = fit(model)
    stops = itertools.takewhile(lambda n: interrupt(monkeypatch, n, model), itertools.count(1, 3))

    resumed = [fit(model) for _ in stops]

    assert len(resumed) > 1
    for each in resumed:
        assert dict(each.card, fitted_at=None) == dict(expected.card, fitted_at=None)
        assert each.recommend().equals(expected.recommend())


def test_another_seed_other_options_or_other_data_start_afresh(monkeypatch):
    assert interrupt(monkeypatch, 2, "mf:epochs=4", validate="none")
    epochs = count_epochs(monkeypatch)

    fit("mf:epochs=4", validate="none", seed=1)
    fit("mf:epochs=4,lr=0.1", validate="none")
    graftrec.fit(CLUBS.events[1:], model="mf:epochs=4", validate="none", quiet=True)

    assert len(epochs) == 12


def test_a_damaged_checkpoint_is_ignored(monkeypatch, cache):
    assert interrupt(monkeypatch, 2, "mf:epochs=4", validate="none")
    [path] = cache.rglob("*.run")
    path.write_bytes(path.read_bytes()[:-9] + b"corrupted")
    epochs = count_epochs(monkeypatch)

    fit("mf:epochs=4", validate="none")

    assert len(epochs) == 4


def test_a_fit_goes_on_where_checkpoints_cannot_be_written(cache, caplog):
    (cache / "runs").write_text("a file, where the folder should be")

    assert len(fit("mf:epochs=4", validate="none", checkpoint_every=0).recommend(0)) == 10

    assert caplog.text.count("going on without checkpoints") == 1


def test_a_short_fit_writes_nothing(cache):
    fit("mf:epochs=4")
    assert not list(cache.iterdir())
