"""The peer in `learned_throughput.py`: FastAPI, ONNX Runtime and logistic regression. No ledger."""

import asyncio
import os
from contextlib import asynccontextmanager

import numpy as np
from fastapi import FastAPI
from huggingface_hub import hf_hub_download
from pydantic import BaseModel
from tokenizers import Tokenizer

from adjudge.models.engine.runtime import import_onnxruntime

EXPORT = "Xenova/all-MiniLM-L6-v2"  # the default embedder, as its stock ONNX export


class Encoder:
    def __init__(self, threads):
        onnxruntime = import_onnxruntime()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        graph = hf_hub_download(EXPORT, "onnx/model.onnx")
        self.session = onnxruntime.InferenceSession(graph, options)
        self.tokenizer = Tokenizer.from_file(hf_hub_download(EXPORT, "tokenizer.json"))
        self.tokenizer.enable_padding()

    def __call__(self, texts):
        encoded = self.tokenizer.encode_batch(texts)
        ids, mask = (np.array([getattr(e, k) for e in encoded]) for k in ("ids", "attention_mask"))
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": ids * 0}
        summed = (self.session.run(None, inputs)[0] * mask[..., None].astype(np.float32)).sum(1)
        return summed / np.linalg.norm(summed, axis=1, keepdims=True)


class Case(BaseModel):
    input: str


def create():
    encode, head = Encoder(int(os.environ["THREADS"])), dict(np.load(os.environ["HEAD"]))
    names, waiting = head["names"].tolist(), asyncio.Queue()

    def classify(texts):
        odds = np.exp(encode(texts) @ head["weights"].T + head["biases"])
        return [
            {"chosen": names[row.argmax()], "scores": dict(zip(names, row.tolist(), strict=True))}
            for row in odds / odds.sum(axis=1, keepdims=True)
        ]

    async def serve_batches():
        while True:
            batch = [await waiting.get()]
            batch += [waiting.get_nowait() for _ in range(waiting.qsize())]
            batch.sort(key=lambda each: len(each[0]))
            for start in range(0, len(batch), 8):  # by length, as it pads
                texts, futures = zip(*batch[start : start + 8], strict=True)
                results = await asyncio.to_thread(classify, list(texts))
                for future, result in zip(futures, results, strict=True):
                    future.set_result(result)

    @asynccontextmanager
    async def lifespan(_):
        task = asyncio.create_task(serve_batches())
        yield
        task.cancel()

    app = FastAPI(lifespan=lifespan)

    @app.post("/decide")
    async def decide(case: Case) -> dict:
        if not os.environ["BATCHES"]:
            return classify([case.input])[0]
        waiting.put_nowait((case.input, future := asyncio.get_running_loop().create_future()))
        return await future

    return app
