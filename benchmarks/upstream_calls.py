"""Upstreams: what Adjudge adds to a call, and how many calls teaching saves.

python benchmarks/upstream_calls.py DATA overhead|teaching
"""

import argparse
import asyncio
import json
import multiprocessing
import random
import socket
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median, quantiles

import aiohttp
from aiohttp import web
from common import print_header, print_machine, print_row, questions, rows, serving, shots
from common import write_decision as decision

from adjudge import Adjudge, Case, LabelledCase

SET = "banking77"
SLOW_SECONDS = 8


def serve_teacher(listener, labels):
    """A scripted System One server: it gives each known text's public label."""

    async def answer(request):
        body = await request.json()
        if body["model"] == "slow":
            await asyncio.sleep(SLOW_SECONDS)
        answers = {}
        for name, question in body["questions"].items():
            options = list(question["criteria"])
            top = labels.get(body["state"]) if len(options) > 7 else options[0]
            odds = {each: float(each == top) for each in options}
            answers[name] = {"type": "choice", "choice": top, "probabilities": odds}
        usage = {"input_tokens": 260 + request.content_length // 4, "output_tokens": 0}
        return web.json_response({"model": "scripted-1", "answers": answers, "usage": usage})

    app = web.Application()
    app.router.add_post("/v1/systemone", answer)
    web.run_app(app, sock=listener, print=None, access_log=None, backlog=1024)


@contextmanager
def project(labelled):
    labels = {row["state"]: next(iter(row["expected"].values())) for row in labelled}
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        tempfile.TemporaryDirectory() as folder,
    ):
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        teacher = multiprocessing.Process(
            target=serve_teacher, args=(listener, labels), daemon=True
        )
        teacher.start()
        model = {"kind": "systemone", "url": url, "price": {"input": 0.042}}
        models = {"teacher": model, "slow": model | {"model": "slow"}}
        settings = {"models": models, "default_models": ["learned", "teacher"]}
        Path(folder, "adjudge.yaml").write_text(json.dumps(settings))
        yield folder, url
        teacher.terminate()


def teaching(data, seed):
    stream = rows(data, SET, "train") + rows(data, SET, "test")
    random.Random(seed).shuffle(stream)
    stream = stream[len(stream) % 250 :]
    with project(stream) as (folder, _), Adjudge(folder) as judge:
        decision(folder, "d", questions(data, SET), accept={"max_disagreement": 0.02}, audit_rate=0)
        print_header("Cases so far", "Calls saved of the last 1,000", "Disagreement among those")
        own = []
        for start in range(0, len(stream), 250):  # a server refits unasked; here `learn` does
            batch = stream[start : start + 250]
            verdicts = judge.decide_many("d", [Case(input=row["state"]) for row in batch])
            for row, verdict in zip(batch, verdicts, strict=True):
                is_own = verdict.model == "learned"
                own.append((is_own, is_own and verdict.outcome not in row["expected"].values()))
            status = judge.learn("d")
            if (len(stream) - len(own)) % 1000 == 0 and len(own) >= 1000:
                saved, differing = map(sum, zip(*own[-1000:], strict=True))
                print_row(
                    f"{len(own):,}", f"{saved / 1000:.1%}", f"{differing / max(1, saved):.1%}"
                )
        for event in status.history:
            if event["kind"] != "learned":
                shown = ("attempt", "cases", "accepted", "errors", "why")
                print(event["kind"], {k: v for k, v in event["data"].items() if k in shown})
        print(status.teaching)


async def timed(session, url, body):
    started = time.perf_counter()
    async with session.post(url, json=body) as response:
        response.raise_for_status()
        found = await response.json()
    return (time.perf_counter() - started) * 1000, found


async def time_calls(url, upstream, texts, asked):
    def show(name, times):
        print_row(name, f"{median(times):.2f}", f"{quantiles(times, n=20)[-1]:.2f}")

    async def verdicts(name, some):
        bodies = ({"decision": name, "input": text} for text in some)
        return [(await timed(session, f"{url}/decide", body))[0] for body in bodies]

    print_header("One request", "Median ms", "95th percentile")
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        times = {"The upstream itself": [], "Through /v1/systemone": [], "Through /decide": []}
        for text in texts[:1000]:
            ask = {"model": "jev-latest", "state": text, "questions": asked}
            calls = [(f"{upstream}/v1/systemone", ask), (f"{url}/v1/systemone", ask)]
            calls.append((f"{url}/decide", {"decision": "forwarded", "input": text}))
            for found, call in zip(times.values(), calls, strict=True):
                found.append((await timed(session, *call))[0])
        for name, found in times.items():
            show(name, found)
        await verdicts("learned", texts[:100])
        show("A learned verdict", await verdicts("learned", texts[100:600]))
        bodies = [{"decision": "slow", "input": text} for text in texts[:200]]
        slow = [asyncio.create_task(timed(session, f"{url}/decide", each)) for each in bodies]
        await asyncio.sleep(1.5)
        show("The same, with 200 slow calls in flight", await verdicts("learned", texts[600:1100]))
        assert not any(each.done() for each in slow)
        assert all(verdict["accepted"] for _, verdict in await asyncio.gather(*slow))


def overhead(data, _):
    labelled, asked = rows(data, SET, "train"), questions(data, SET)
    seven = {"q": {"type": "choice", "criteria": dict.fromkeys("abcdefg")}}
    accept = {"accept": {"min_probability": 0.5}, "audit_rate": 0}
    with project(labelled) as (folder, upstream):
        decision(folder, "forwarded", seven, models=["teacher"], **accept)
        decision(folder, "slow", seven, models=["slow"], **accept)
        decision(folder, "learned", asked, models=["learned"], **accept)
        with Adjudge(folder) as judge:
            cases = [
                LabelledCase(input=r["state"], expected=r["expected"]) for r in shots(labelled, 10)
            ]
            judge.add_labels("learned", cases)
            judge.learn("learned")
        texts = [row["state"] for row in rows(data, SET, "test")]
        with serving(folder) as url:
            asyncio.run(time_calls(url, upstream, texts, seven))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("part", choices=["overhead", "teaching"])
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print_machine("adjudge", "aiohttp")
    {"overhead": overhead, "teaching": teaching}[arguments.part](arguments.data, arguments.seed)
