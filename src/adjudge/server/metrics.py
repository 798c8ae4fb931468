"""`/metrics`. Requests are this process's; the rest is read from the ledger."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from adjudge.embedded import Embedded
from adjudge.errors import AdjudgeError, LedgerError
from adjudge.ledger import chain, outbox, queries, queue

SECONDS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class Metrics(Collector):
    def __init__(self, service: Embedded):
        self._service = service
        self._registry = CollectorRegistry()
        self._requests = Histogram(
            "adjudge_request_seconds",
            "Time to answer a request.",
            ["route", "status"],
            buckets=SECONDS,
            registry=self._registry,
        )
        ProcessCollector(registry=self._registry)
        self._registry.register(self)

    def observe(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).observe(seconds)

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        try:
            found = [*self._of_the_ledger(), *self._of_decisions(), *self._of_upstreams()]
        except LedgerError:  # when this process's own figures are most wanted
            found = []
        yield GaugeMetricFamily("adjudge_ledger_up", "1 if the ledger answered.", bool(found))
        yield from found

    def _of_upstreams(self) -> Iterator[Metric]:
        settings = self._service.project.settings
        for name, total, about in (("calls", "calls", "Calls billed"), ("dollars", "cost", "Cost")):
            counter = CounterMetricFamily(f"adjudge_upstream_{name}", f"{about}.", labels=["model"])
            for model in settings.lineup.upstreams:
                counter.add_metric(
                    [model], self._service.ledger.tallies.totals(f"models/{model}")[total]
                )
            yield counter

    def _of_the_ledger(self) -> Iterator[Metric]:
        verdicts = _gauge("verdicts", "Current verdicts.", "decision", "model", "accepted")
        with self._service.ledger.database.reading() as connection:
            for decision, model, accepted, count in queries.by_model(connection):
                verdicts.add_metric([decision, model, str(accepted).lower()], count)
            unsealed, owed = chain.count_unsealed(connection), outbox.owed(connection)
        yield verdicts
        yield GaugeMetricFamily("adjudge_unsealed_events", "Events not yet in the chain.", unsealed)
        yield GaugeMetricFamily("adjudge_webhooks_owed", "Webhooks not yet delivered.", owed)

    def _of_decisions(self) -> Iterator[Metric]:
        service = self._service
        waiting = _gauge("queue_cases", "Cases that wait for a person.", "decision")
        oldest = _gauge("queue_oldest_timestamp_seconds", "When the oldest arrived.", "decision")
        certified = _gauge("certified", "1 while a certificate is in force.", "decision")
        audits = _gauge("open_audits", "Audits that wait for an answer.", "decision")
        with service.ledger.database.reading() as connection:
            sizes = queue.sizes(connection)
            for name in service.project.decision_names():
                waiting.add_metric([name], sizes[name])
                if since := queue.waiting_since(connection, name):
                    oldest.add_metric([name], datetime.fromisoformat(since).timestamp())
                with suppress(AdjudgeError):  # a broken file must not hide the other figures
                    pipeline, standing = service.pipeline(name)
                    certified.add_metric([name], bool(pipeline.cover.certificate))
                    audits.add_metric([name], standing.open_audits)
        yield from (waiting, oldest, certified, audits)


def _gauge(name: str, about: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"adjudge_{name}", about, labels=labels)
