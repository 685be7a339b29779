"""What one process tells Prometheus. No label names a profile or a Space."""

from collections.abc import Callable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector


class Metrics:
    def __init__(self, waiting: Callable[[], float]) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._requests = Counter(
            "peerpost_requests", "Requests answered", ["route", "status"], registry=registry
        )
        self._seconds = Histogram(
            "peerpost_request_seconds", "Time to an answer", ["route"], registry=registry
        )
        self.parcels = Counter("peerpost_parcels", "Parcels posted", ["outcome"], registry=registry)
        links = Gauge("peerpost_waiting_links", "Requests that wait for mail", registry=registry)
        links.set_function(waiting)

    def answered(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)
