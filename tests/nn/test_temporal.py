"""The temporal networks against plain loops, and Eq. 26."""

import numpy as np
import pytest
import torch
from planted import dataset, listed, rich_events, whole_batch
from torch.nn import functional as F
from torch.testing import assert_close

from graftrec.nn.fusions.cross import CrossFusion
from graftrec.nn.graph import Graph
from graftrec.nn.losses import Bpr, SampledSoftmax
from graftrec.nn.temporal import TEMPORAL, TemporalOptions

EVENTS = rich_events().sort_values("time")
USERS, ITEMS, DIM, PERIODS = 9, 7, 4, 3
CUTS = np.quantile(EVENTS["time"], [1 / 3, 2 / 3], method="lower")
EVENTS["period"] = (EVENTS["time"].to_numpy()[:, None] > CUTS).sum(axis=1)
PULL = CrossFusion.Config(lambda1=0.7, lambda2=0.2)


def network(name, events=EVENTS, loss=None, **setup):
    torch.manual_seed(0)
    kind, graph = TEMPORAL[name], Graph(dataset(events.drop(columns="period")))
    config = kind.Config() if name == "jodie" else kind.Config(periods=PERIODS)
    made = kind(config, graph, TemporalOptions(DIM, loss or Bpr(), **setup))
    for weights in made.parameters():
        weights.data.normal_(std=0.5)
    return made.eval(), graph


def levels(events):
    table = torch.zeros(USERS, ITEMS)
    for each in events.itertuples():
        table[each.user, each.item] = each.rating - 2
    return table


@pytest.mark.parametrize("name", ["rrn", "gcmcrnn"])
def test_a_period_is_scored_without_its_own_events_or_later_ones(name):
    edited = EVENTS.assign(rating=EVENTS["rating"].mask(EVENTS["period"] > 0, 8 - EVENTS["rating"]))
    edited = edited.assign(time=edited["time"].mask(edited["period"] > 0, edited["time"] * 2))

    before, after = (network(name, events)[0].states() for events in (EVENTS, edited))

    assert_close(before[:2], after[:2])
    assert not torch.allclose(before[2], after[2])


def test_rrn_is_an_lstm_over_each_users_active_periods():
    rrn, _ = network("rrn")
    tower, states = rrn.users, rrn.states()

    for user in range(USERS):
        memory, last = (torch.zeros(2), torch.zeros(2)), None
        for period in range(PERIODS):
            if (row := levels(EVENTS[EVENTS["period"] == period])[user]).any():
                facts = torch.tensor([last is None, period / PERIODS, (last or 0) / PERIODS])
                signal = torch.cat([row / row.norm(), facts]) @ tower.inputs
                memory, last = tower.cells[0](signal, memory), period
            expected = torch.cat([tower.readout(memory[0]), rrn.ids[user]])
            assert_close(states[period + 1][user], expected)


def test_rrn_with_no_readout_is_matrix_factorisation():
    rrn, _ = network("rrn")
    for weights in rrn.users.readout.parameters():
        weights.data.zero_()

    users, items = rrn()

    assert_close(users @ items.T, rrn.ids[:USERS] @ rrn.ids[USERS:].T)


def test_gcmcrnn_is_a_gru_over_gcmc_on_each_snapshot():
    net, _ = network("gcmcrnn")
    tables, h = torch.cat([net.ids[None], net.encoder.steps]).cumsum(0), torch.zeros(16, DIM)

    def gru(cell, x, h):
        (x_r, x_z, x_n), (h_r, h_z, h_n) = (
            F.linear(*each).chunk(3, dim=1)
            for each in ((x, cell.weight_ih, cell.bias_ih), (h, cell.weight_hh, cell.bias_hh))
        )
        keep = (x_z + h_z).sigmoid()
        return (1 - keep) * (x_n + (x_r + h_r).sigmoid() * h_n).tanh() + keep * h

    for period in range(PERIODS):
        rated = torch.zeros(16, 16)
        rated[:USERS, USERS:] = levels(EVENTS[EVENTS["period"] <= period])
        rated = rated + rated.T
        root = (rated > 0).sum(1).clamp(min=1) ** -0.5
        received = sum(root[:, None] * (rated == r + 1) * root @ tables[r] for r in range(3))
        z = net.encoder.dense[0](received.relu())
        h = torch.cat([gru(net.cells[0], z[:9], h[:9]), gru(net.cells[1], z[9:], h[9:])])
    users, items = net()
    assert_close(users @ items.T, net.bilinear(h[:USERS]) @ h[USERS:].T)


@pytest.mark.parametrize("loss", [Bpr(), SampledSoftmax(100, 0.5)], ids=["bpr", "softmax"])
def test_each_event_is_scored_in_its_period_and_pulled_by_eq_26(loss):
    net, graph = network("rrn", loss=loss, fusion=PULL)
    batch, h = whole_batch(graph, loss.shared_negatives), [loss.scored(x) for x in net.states()]
    periods = EVENTS.set_index(["user", "item"])["period"]

    terms = []
    for nth, (u, i) in enumerate(zip(*(x.tolist() for x in batch.liked()), strict=True)):
        t, node = periods[u, i], USERS + i
        scores = h[t][USERS:] @ h[t][u]
        if isinstance(loss, Bpr):
            term = -F.logsigmoid(scores[i] - scores[listed(batch, batch.negatives)[1][nth]])
        else:
            term = -(scores / 0.5).log_softmax(0)[i]
        for weight, own, other, past in (0.7, u, node, periods[u]), (0.2, node, u, periods[:, i]):
            if (past < t).any():
                then = h[past[past < t].max()].detach()
                term = term + weight * (then[own] @ then[other] - h[t][own] @ then[other]) ** 2
        terms.append(term)

    ours, dense = net.objective(batch), torch.stack(terms).mean()
    assert_close(ours, dense)
    assert_close(*(torch.autograd.grad(x, [net.ids, net.users.inputs]) for x in (ours, dense)))


def jodie_by_events(net, window):
    """The loss of each window, and the final vectors, one event at a time."""
    first = F.normalize(net.first, dim=1)
    now, pasts, recent, terms = [[first[0]] * USERS, [first[1]] * ITEMS], {}, {}, []
    logs = np.log1p([EVENTS.groupby(x)["time"].diff().fillna(0) for x in ("user", "item")]).T
    mean, spread = logs.mean(axis=0), logs.std(axis=0) + 1e-6

    def predict(u, gap):
        last = first[1] if u not in recent else now[1][recent[u]]
        inputs = torch.cat([now[0][u] * (1 + net.project(gap[None])), last])
        return net.predictors[0](inputs) + net.of_users[u] + net.of_recent[recent.get(u, -1) + 1]

    for nth, (u, i, rating) in enumerate(EVENTS[["user", "item", "rating"]].to_numpy()):
        if nth % window == 0:
            now = [
                [x if (side, at) not in pasts else x.detach() for at, x in enumerate(states)]
                for side, states in enumerate(now)
            ]
        gaps = torch.tensor((logs[nth] - mean) / spread).float()
        moving, mix = predict(u, gaps[0]).chunk(2)
        old = torch.stack([now[0][u], now[1][i]])
        biases = net.bias + gaps[:, None] * net.by_gap + (rating - 2) / 3 * net.by_rating
        new = F.normalize(((old.flatten() @ net.update).view(2, -1) + biases).tanh(), dim=1)
        term = (moving - old[1].detach()).square().sum() + (new - old.detach()).square().sum()
        term = term + (net.static @ mix - torch.eye(ITEMS)[i]).square().sum()
        for side, weight, own, other in (0, 0.7, u, i), (1, 0.2, i, u):
            if (side, own) in pasts:
                partner = pasts[side, own][1 - side][other].detach()
                term = term + weight * (old[side].detach() @ partner - new[side] @ partner) ** 2
        now[0][u], now[1][i], recent[u] = *new, i
        pasts[0, u] = pasts[1, i] = [list(states) for states in now]
        terms.append(term)
    idle = np.log1p(EVENTS["time"].max() - EVENTS.groupby("user")["time"].max())
    users = [
        predict(u, torch.tensor((idle[u] - mean[0]) / spread[0]).float()) for u in range(USERS)
    ]
    losses = [each.mean() for each in torch.stack(terms).split(window)]
    return losses, (torch.stack(users), torch.cat([torch.stack(now[1]), net.static], dim=1))


@pytest.mark.parametrize("window", [1, 8, 100])
def test_jodies_t_batches_equal_a_loop_over_events_in_value_and_gradient(window):
    net, _ = network("jodie", batch=window, fusion=PULL)

    ours = list(net.steps([]))

    losses, vectors = jodie_by_events(net, window)
    assert_close(ours, losses, atol=1e-4, rtol=1e-4)
    assert_close(net(), vectors, atol=1e-4, rtol=1e-4)
    gradients = (torch.autograd.grad(sum(x), list(net.parameters())) for x in (ours, losses))
    assert_close(*gradients, atol=1e-3, rtol=1e-3)
    assert window == 1 or max(map(max, net.timeline.windows)) > 1


@pytest.mark.parametrize("name", TEMPORAL)
def test_every_tensor_of_a_temporal_network_follows_it_to_a_device(name):
    net = network(name)[0].to("meta")

    assert not [x for part in net.modules() for x in vars(part).values() if torch.is_tensor(x)]
    assert net()[0].device.type == "meta"
