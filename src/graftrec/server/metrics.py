"""Prometheus's metrics. With several workers, its client sums them through files."""

import time
from collections.abc import Awaitable
from dataclasses import dataclass
from functools import cache

import prometheus_client as prometheus
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


class Metrics:
    def __init__(self, workers: int) -> None:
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
        self.problems = prometheus.Gauge(
            "graftrec_bad_files",
            "Files that were replaced by bad ones.",
            registry=own,
            multiprocess_mode="mostrecent",
        )
        self._shown = own if workers == 1 else prometheus.CollectorRegistry()
        if workers > 1:
            MultiProcessCollector(self._shown)

    def text(self) -> bytes:
        return prometheus.generate_latest(self._shown)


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
