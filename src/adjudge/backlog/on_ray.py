"""Judges batches on Ray Data. This process alone reads the file and writes the ledger."""

import logging
import pickle
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import lru_cache
from itertools import islice
from typing import Any

from adjudge.backlog import cluster
from adjudge.backlog.running import Batch, Judged
from adjudge.embedded.deciding import look_up
from adjudge.embedded.workspace import Workspace
from adjudge.errors import AdjudgeError, ConfigError, Unavailable
from adjudge.models.settings import LEARNED, LOCAL, LocalSettings, ModelSettings, UpstreamSettings

BATCHES_PER_WORKER = 2  # one being judged, and one waiting


class OnRay:
    def __init__(self, space: Workspace, name: str, address: str | None, workers: int | None):
        cluster.check_installed()
        self._address, self._workers = address, workers
        configured = {LOCAL: LocalSettings(), **space.project.settings.models}
        for model in space.model_names(space.project.decision(name)):
            settings = configured.get(model)
            if isinstance(settings, UpstreamSettings) and settings.daily_budget is not None:
                raise ConfigError(
                    f"Ray's workers cannot share the daily_budget of {model!r}: "
                    "leave out --engine ray, or the budget."
                )
        # Each worker has one of Ray's CPUs.
        self._models: dict[str, ModelSettings] = {
            key: each.model_copy(update={"threads": 1}) if isinstance(each, LocalSettings) else each
            for key, each in configured.items()
        }

    def __call__(
        self, space: Workspace, batches: Iterator[Batch], count: int
    ) -> Generator[tuple[Batch, Judged], None, None]:
        with cluster.connected(self._address, self._workers):
            import ray

            try:
                yield from self._judge(space, batches, count)
            except ray.exceptions.RayError as error:
                cause = str(error).strip().splitlines()[-1]
                raise Unavailable(f"Ray failed: {cause} Run this again to resume.") from error

    def _judge(
        self, space: Workspace, batches: Iterator[Batch], count: int
    ) -> Iterator[tuple[Batch, Judged]]:
        import ray

        from adjudge.backlog.worker import FEED, Feed, Work

        cpus = int(ray.cluster_resources().get("CPU", 0))
        # Any more would wait for ever to start. A cluster with no CPUs yet may be about to grow.
        workers = max(1, min(count, cpus, self._workers or cpus))
        here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
        feed: Any = ray.remote(Feed).options(name=FEED, num_cpus=0, label_selector=here).remote()

        @lru_cache(maxsize=1)
        def shared_heads(name: str, artefact: str | None) -> Any:
            return ray.put(space.heads(name, artefact))

        numbered = enumerate(batches)
        sent: deque[Batch] = deque()

        def send(most: int) -> None:
            for number, batch in islice(numbered, most):
                plan, pipeline = batch.plan, batch.plan.pipeline
                artefact = plan.standing.progress.model if LEARNED in pipeline.models else None
                work = Work(
                    pipeline.name,
                    pipeline.decision.definition,
                    pipeline.versions,
                    artefact,
                    shared_heads(pipeline.name, artefact),
                    pipeline.cover,
                    pipeline.teacher,
                    list(plan.prepared.values()),
                    plan.checks,
                )
                ray.get(feed.put.remote(number, work))
                sent.append(batch)

        send(workers * BATCHES_PER_WORKER)
        with closing(self._results(count, workers)) as results:
            for number, done in enumerate(results):
                if isinstance(done, AdjudgeError):
                    raise done
                feed.drop.remote(number)
                send(1)
                for scope, amounts in done.spent.items():
                    space.ledger.tallies.add(scope, **amounts)
                yield brought_up_to_date(space, sent.popleft(), done.judged)

    def _results(self, count: int, workers: int) -> Generator[Any, None, None]:
        """The dataset holds only the batches' numbers, so the file is read as it is needed."""
        import ray.data

        from adjudge.backlog.worker import Worker

        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = False
        context.execution_options.preserve_order = True
        numbers = [{"number": number} for number in range(count)]
        # One task at a time: one that waits for its batch must not hold up an earlier one.
        pool = ray.data.ActorPoolStrategy(size=workers, max_tasks_in_flight_per_actor=1)
        judged = ray.data.from_items(numbers, override_num_blocks=count).map(
            Worker,
            fn_constructor_args=(self._models,),
            compute=pool,
            num_cpus=1,
        )
        for block in judged.iter_batches(batch_size=None, prefetch_batches=0):
            yield from map(pickle.loads, block["done"])


def brought_up_to_date(space: Workspace, batch: Batch, judged: Judged) -> tuple[Batch, Judged]:
    """While a batch was away, a certificate may have gone, or an earlier row replaced a verdict."""
    plan, name = batch.plan, batch.plan.pipeline.name
    pipeline, standing = space.pipeline(name)
    if pipeline.basis == plan.pipeline.basis and not plan.results:
        return batch._replace(plan=plan._replace(standing=standing)), judged
    fresh = look_up(space, name, batch.good, plan.queue)
    if (
        fresh.pipeline.basis == plan.pipeline.basis
        and fresh.prepared.keys() <= plan.prepared.keys()
    ):
        return batch._replace(plan=plan._replace(standing=standing)), judged
    return batch._replace(plan=fresh), fresh.judge()
