"""JODIE's events in the order that they are processed, and the recurrence over them.

States are written once, to numbered slots: 0 and 1 are every user's and every item's first, and
event k writes its user's to 2 + 2k and its item's to 3 + 2k.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Timeline(nn.Module):
    """Windows of events, each cut into t-batches, in which no user or item occurs twice."""

    nodes: Tensor
    """(events, 2): the user and the item."""
    gaps: Tensor
    """(events, 2): the standardised log of the time since each one's last event."""
    old: Tensor
    """(events, 2): the slots of their states before the event."""
    partners: Tensor
    """(events, 2): the slot of the other's state at each one's last event."""
    recent: Tensor
    """(events, 2): the user's last item, counted from 1, and the slot of its state now."""
    ratings: Tensor
    final_slots: Tensor
    """For each user, then each item."""
    final_gaps: Tensor
    final_recent: Tensor

    def __init__(
        self, events: np.ndarray, times: np.ndarray, ratings: np.ndarray, window: int
    ) -> None:
        """`events`, (events, 2), is in order of time, and has every user and item."""
        super().__init__()
        count, (users, items) = len(events), events.T
        now, end = np.arange(count), np.full(1, count)
        of_user, of_item = _Past(users), _Past(items)
        last = np.stack([of_user.before(users, now), of_item.before(items, now)], axis=1)
        levels = _levels(last, window)
        order = np.lexsort((levels, now // window))
        self.windows = [np.bincount(x).tolist() for x in np.split(levels, now[window::window])]
        """The sizes of each one's t-batches."""
        written = np.r_[2 + 2 * np.argsort(order), 0]  # By event; the last is for -1, no event.

        def recent(latest: np.ndarray, at: np.ndarray) -> np.ndarray:
            state = np.where(latest < 0, -1, of_item.before(items[latest], at))
            return np.stack(
                [np.where(latest < 0, 0, items[latest] + 1), written[state] + 1], axis=1
            )

        gaps = np.log1p(np.where(last < 0, 0, times[:, None] - times[last]))
        mean, spread = gaps.mean(axis=0), gaps.std(axis=0) + 1e-6
        met = of_item.before(items, last[:, 0] + 1), of_user.before(users, last[:, 1] + 1)
        users_last, items_last = (x.before(np.unique(x.nodes), end) for x in (of_user, of_item))
        arrays = {
            "nodes": events[order],
            "gaps": ((gaps - mean) / spread).astype(np.float32)[order],
            "old": (written[last] + np.arange(2))[order],
            "partners": np.stack([written[met[0]] + 1, written[met[1]]], axis=1)[order],
            "recent": recent(last[:, 0], now)[order],
            "ratings": ratings.astype(np.float32)[order],
            "final_slots": np.r_[written[users_last], written[items_last] + 1],
            "final_gaps": np.float32(
                (np.log1p(times[-1] - times[users_last]) - mean[0]) / spread[0]
            ),
            "final_recent": recent(users_last, end),
        }
        for name, array in arrays.items():
            self.register_buffer(name, torch.from_numpy(array), persistent=False)


class _Past:
    def __init__(self, nodes: np.ndarray) -> None:
        self.nodes = nodes
        self.keys = np.r_[-1, np.sort(nodes.astype(np.int64) << 32 | np.arange(len(nodes)))]

    def before(self, nodes: np.ndarray, events: np.ndarray) -> np.ndarray:
        """Each node's last event that is earlier than its entry of `events`, or -1."""
        found = self.keys[np.searchsorted(self.keys, nodes.astype(np.int64) << 32 | events) - 1]
        return np.where(found >> 32 == nodes, found & 0xFFFFFFFF, -1)


def _levels(last: np.ndarray, window: int) -> np.ndarray:
    """An event's t-batch follows those of its user's and its item's last events in the window."""
    levels: list[int] = []
    for event, earlier in enumerate(last.tolist()):
        start = event - event % window
        levels.append(max(levels[each] + 1 if each >= start else 0 for each in earlier))
    return np.array(levels)


class Recurrence(torch.autograd.Function):
    """[e_u; e_i] <- unit(tanh([e_u; e_i] W + b)) for the events of a window, t-batch by t-batch.

    Autograd would copy the whole table of states for each of some hundred thousand t-batches.
    """

    @staticmethod
    def forward(
        ctx: Any,
        outside: Tensor,
        sources: Tensor,
        sizes: list[int],
        weights: Tensor,
        biases: Tensor,
    ) -> Tensor:
        """`sources`, (events, 2), are rows of `outside` or, past its end, of the result."""
        states, dim = torch.cat([outside, outside]), outside.shape[1]
        new, inputs, active = states[len(outside) :], torch.empty_like(biases), biases.clone()
        arrays = sources, inputs, active, new.view_as(biases)
        for source, x, y, out in zip(*(each.split(sizes) for each in arrays), strict=True):
            torch.index_select(states, 0, source.flatten(), out=x.view(-1, dim))
            F.normalize(y.addmm_(x, weights).tanh_().view(-1, dim), out=out.view(-1, dim))
        ctx.save_for_backward(sources, weights, inputs, active)
        ctx.sizes = sizes
        return new.clone()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        sources, weights, inputs, active = ctx.saved_tensors
        to_states, dim = torch.cat([torch.zeros_like(gradient), gradient]), gradient.shape[1]
        active = active.view(-1, 2, dim)
        lengths = active.norm(dim=2, keepdim=True).clamp(min=1e-12)
        slopes, to_new = (1 - active.square()) / lengths, to_states[len(gradient) :].view_as(active)
        arrays = sources, to_new, active / lengths, slopes
        for source, to_unit, unit, slope in reversed(
            list(zip(*(each.split(ctx.sizes) for each in arrays), strict=True))
        ):
            # From here on these rows hold the gradient in what went into the tanh.
            to_unit.addcmul_(unit, (to_unit * unit).sum(dim=2, keepdim=True), value=-1).mul_(slope)
            to_states.index_add_(
                0, source.flatten(), (to_unit.flatten(1) @ weights.T).view(-1, dim)
            )
        to_biases = to_new.flatten(1)
        return to_states[: len(gradient)], None, None, inputs.T @ to_biases, to_biases
