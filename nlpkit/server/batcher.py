"""Batching of concurrent requests."""

import asyncio
from collections import deque
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any, NamedTuple

MAX_BATCH_SIZE = 1 << 14  # characters; bounds how long a request waits for the one before it
TEXT_OVERHEAD = 32  # added to each text's size


class _Job(NamedTuple):
    texts: list[str]
    options: Hashable
    future: asyncio.Future[list[Any]]


class Batcher:
    """Joins the texts that arrive while the model is busy. An idle model starts immediately."""

    def __init__(self, predict: Callable[[list[str], Any], list[Any]], threads: int = 1) -> None:
        """`predict` returns a result per text. It runs outside the event loop's thread."""
        self._predict, self._threads = predict, threads
        self._executor = ThreadPoolExecutor(threads)
        self._jobs: deque[_Job] = deque()
        self._workers: set[asyncio.Task[None] | None] = set()

    async def submit_texts(self, texts: list[str], options: Hashable) -> list[Any]:
        job = _Job(texts, options, asyncio.get_running_loop().create_future())
        self._jobs.append(job)
        if len(self._workers) < self._threads:
            self._workers.add(asyncio.create_task(self._drain_queue()))
        return await job.future

    async def _drain_queue(self) -> None:
        try:
            while self._jobs:
                await self._run_batch(self._pop_batch())
        finally:
            self._workers.remove(asyncio.current_task())

    def _pop_batch(self) -> list[_Job]:
        """Return the oldest job, and the later ones with equal options that fit in its batch."""
        options, size = self._jobs[0].options, 0
        batch, skipped = [], []
        while self._jobs and size < MAX_BATCH_SIZE:
            if (job := self._jobs.popleft()).options == options:
                batch.append(job)
                size += sum(map(len, job.texts)) + TEXT_OVERHEAD * len(job.texts)
            else:
                skipped.append(job)
        self._jobs.extendleft(reversed(skipped))
        return batch

    async def _run_batch(self, jobs: list[_Job]) -> None:
        texts = [text for job in jobs for text in job.texts]
        try:
            future = self._executor.submit(self._predict, texts, jobs[0].options)
            results = iter(await asyncio.wrap_future(future))
        except Exception as error:
            if len(jobs) > 1:  # so that only the request that caused it fails
                for job in jobs:
                    await self._run_batch([job])
            elif not jobs[0].future.cancelled():
                jobs[0].future.set_exception(error)
            return
        for job in jobs:
            job_results = list(islice(results, len(job.texts)))
            if not job.future.cancelled():
                job.future.set_result(job_results)
