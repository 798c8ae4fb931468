"""Many callers of `POST /decide` at once, each request with a case id of its own."""

import asyncio
import itertools
import json
import statistics
import time
from collections import Counter, deque
from urllib.parse import urlsplit

import httptools

CALLERS = 32
numbers = itertools.count()


class Connection(asyncio.Protocol):
    """Bare, because an HTTP library would take more of the cores than the server's refusals do."""

    def __init__(self, run):
        self.run, self.parser = run, httptools.HttpResponseParser(self)

    def connection_made(self, transport):
        self.transport = transport
        self.send()

    def send(self):
        number = next(numbers)
        case = {
            "decision": self.run.path,
            "input": self.run.texts[number % len(self.run.texts)],
            "case_id": number,
        }
        body = json.dumps(case).encode()
        head = b"POST /decide HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        head += b"Content-Length: %d\r\n\r\n"
        self.sent = time.perf_counter()
        self.transport.write(head % len(body) + body)

    def data_received(self, data):
        self.parser.feed_data(data)

    def on_message_complete(self):
        status = self.parser.get_status_code()
        self.run.statuses[status] += 1
        if status == 200:
            self.run.waits.append(time.perf_counter() - self.sent)
        if self.run.is_closed_loop:
            self.send()
        else:
            self.run.idle.append(self)


class Run:
    def __init__(self, url, path, texts):
        self.address, self.path, self.texts = urlsplit(url), path, texts
        self.statuses, self.waits = Counter(), []
        self.idle, self.opened = deque(), []
        self.is_closed_loop = False

    def connect(self):
        opening = asyncio.get_running_loop().create_connection(
            lambda: Connection(self), self.address.hostname, self.address.port
        )
        self.opened.append(asyncio.ensure_future(opening))

    async def finish(self):
        self.is_closed_loop = False
        async with asyncio.timeout(300):
            opened = await asyncio.gather(*self.opened)
            while len(self.idle) < len(opened):
                await asyncio.sleep(0.05)
        for transport, _ in opened:
            transport.close()

    @property
    def percentiles(self):
        hundredths = statistics.quantiles(self.waits, n=100)
        return [f"{hundredths[each] * 1000:,.0f}" for each in (49, 98)]


async def capacity(url, path, texts, server, seconds):
    run = Run(url, path, texts)
    run.is_closed_loop = True
    started, used = time.perf_counter(), cpu_seconds(server)
    for _ in range(CALLERS):
        run.connect()
    await asyncio.sleep(seconds)
    await run.finish()
    rate = len(run.waits) / (time.perf_counter() - started)
    cost = (cpu_seconds(server) - used) * 1000 / len(run.waits)
    assert run.statuses.keys() == {200}, run.statuses
    return rate, [f"{rate:,.0f}", f"{cost:.2f}", *run.percentiles]


def cpu_seconds(server):
    return sum(sum(each.cpu_times()[:2]) for each in (server, *server.children()))
