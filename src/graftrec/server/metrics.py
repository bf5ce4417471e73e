"""Prometheus's metrics. With several workers, its client sums them through files."""

import time
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from functools import cache

import prometheus_client as prometheus
from prometheus_client.core import GaugeMetricFamily, InfoMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
_GAUGES = {
    "bad_files": "Files that were replaced by bad ones.",
    "model_fitted_timestamp_seconds": "When the model was fitted.",
    "store_up": "Whether the event store can be used.",
    "pending_events": "About how many of the store's events the model's file lacks.",
}

GaugeSource = Callable[[], tuple[str, dict[str, float]]]
"""It gives the model's version, and the values of those `_GAUGES` that have one."""


class Metrics:
    def __init__(self, workers: int, gauges: GaugeSource) -> None:
        own = prometheus.CollectorRegistry()
        self.seconds = cache(
            prometheus.Histogram(
                "graftrec_request_seconds",
                "Time to answer.",
                ["route", "status"],
                registry=own,
                buckets=_BUCKETS,
            ).labels
        )
        self.lists = cache(
            prometheus.Counter("graftrec_lists", "Lists given.", ["basis"], registry=own).labels
        )
        self.events = cache(
            prometheus.Counter(
                "graftrec_events", "Events posted.", ["outcome"], registry=own
            ).labels
        )
        self._shown = own if workers == 1 else prometheus.CollectorRegistry()
        if workers > 1:
            MultiProcessCollector(self._shown)
        self._shown.register(_Gauges(gauges))

    def text(self) -> bytes:
        return prometheus.generate_latest(self._shown)


@dataclass(frozen=True)
class _Gauges(Collector):
    """They are alike in all workers. Summed through files, an old version's would never go."""

    source: GaugeSource

    def collect(self) -> Iterator[Metric]:
        version, values = self.source()
        yield InfoMetricFamily("graftrec_model", "The model in use.", {"version": version})
        for name, value in values.items():
            yield GaugeMetricFamily(f"graftrec_{name}", _GAUGES[name], value)


@dataclass(frozen=True)
class MetricsMiddleware:
    """Times each request, by route and status."""

    app: ASGIApp
    metrics: Metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        started, status = time.perf_counter(), 500

        def send_and_record(message: Message) -> Awaitable[None]:
            nonlocal status
            status = message.get("status", status)
            return send(message)

        try:
            return await self.app(scope, receive, send_and_record)
        finally:
            # The route and not the path, or anyone could add labels without end.
            route = getattr(scope.get("route"), "path", "other")
            self.metrics.seconds(route, status).observe(time.perf_counter() - started)
