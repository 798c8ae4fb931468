"""The two kinds of network: one judges pairs of texts, the other embeds single texts."""

import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from functools import cache, lru_cache
from itertools import accumulate, islice
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from adjudge.batching import Batcher
from adjudge.errors import ModelError
from adjudge.models.engine import runtime as runtimes
from adjudge.models.engine.files import fetch, loading
from adjudge.models.engine.packing import (
    BATCH_TOKENS,
    MASKED,
    MAX_TOKENS,
    REGISTER,
    Tokens,
    batches,
    pack,
    padded_length,
)

Floats = NDArray[np.floating[Any]]

LONGEST_FIXED = 64
FEWEST_IN_A_LANE = 256  # tokens
SINGLES_BEFORE_FIXING = 20  # compiling takes a moment, which a one-off command should not pay

_loaded: dict[tuple[Any, ...], Any] = {}
_loading = threading.Lock()


class Encoder:
    classifies: ClassVar[bool]
    row_step: ClassVar[int] = 1

    @classmethod
    def shared(cls, source: str, runtime: str = "auto", threads: int | None = None) -> Self:
        """Load a model, or return the copy that this process has already."""
        runtime = runtimes.resolve(runtime)
        key = (cls, source, runtime, threads)
        if key not in _loaded:
            with _loading, loading(source):
                if key not in _loaded:
                    _loaded[key] = cls(source, runtime, threads)
        encoder: Self = _loaded[key]
        return encoder

    def __init__(self, source: str, runtime: str, threads: int | None):
        self.files = fetch(source)
        self.runtime = runtime
        config = self.files.config
        self.window: int = min(MAX_TOKENS, config["max_position_embeddings"])
        self._configure()
        precision = runtime.partition("-")[2]
        self._folder = folder = self.files.graph_folder(
            classify=self.classifies, precision=precision
        )
        self._words = np.asarray(np.load(folder / "words.npy", mmap_mode="r"))
        self._session = runtimes.load(
            folder / "graph.onnx", runtime, threads, is_small=not self.classifies
        )
        head_keys = ("num_attention_heads", "n_heads", "encoder_attention_heads")
        self._heads: int = next(config[key] for key in head_keys if key in config)
        self._tokenizer = Tokenizer.from_file(str(self.files.folder / "tokenizer.json"))
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._spelled_out = self._spell_special_tokens()
        self._frame = self._read_frame()
        self._batcher = Batcher(self._compute)

    def _configure(self) -> None:
        """Read the settings that are particular to this kind of network."""

    def _read_rows(self, outputs: list[Floats], texts: Sequence[Tokens]) -> Floats:
        """One row per text, from the graph's outputs."""
        return np.hstack(outputs)

    def _read_frame(self) -> Tokens:
        """The special tokens around a text or a pair, with -1 where each text goes."""
        sample = (
            self._tokenizer.encode("a", "a") if self.classifies else self._tokenizer.encode("a")
        )
        first, *rest = self.tokenize("a")
        kept = [
            pair for pair in zip(sample.ids, sample.type_ids, strict=True) if pair[0] not in rest
        ]
        ids, types = zip(*kept, strict=True)
        second_from = types.index(1) if 1 in types else MAX_TOKENS
        return Tokens([-1 if token == first else token for token in ids], second_from)

    def tokenize(self, text: str) -> list[int]:
        return self.tokenize_all([text])[0]

    def tokenize_all(self, texts: Sequence[str]) -> list[list[int]]:
        spelled = self._spelled_out
        return [
            ids
            if spelled.keys().isdisjoint(ids)
            else [piece for token in ids for piece in spelled.get(token, (token,))]
            for ids in self._encode(texts)
        ]

    def _encode(self, texts: Sequence[str]) -> list[list[int]]:
        # The batch call releases the GIL and skips the offsets.
        found = self._tokenizer.encode_batch_fast(list(texts), add_special_tokens=False)
        return [encoding.ids for encoding in found]

    def _spell_special_tokens(self) -> dict[int, list[int]]:
        """A state that holds "[SEP]" must not end the premise: it is read as ordinary text."""
        return {
            index: self._encode([f"{token.content[0]} {token.content[1:]}"])[0]
            for index, token in self._tokenizer.get_added_tokens_decoder().items()
            if token.special and "unk" not in token.content.lower()
        }

    def frame(self, *parts: list[int]) -> Tokens:
        remaining = iter(parts)
        ids = [t for each in self._frame.ids for t in (next(remaining) if each < 0 else (each,))]
        return Tokens(ids, self._frame.second_from + len(parts[0]) - 1)

    @property
    def room(self) -> int:
        """How many tokens of text fit in one window."""
        return self.window - sum(token >= 0 for token in self._frame.ids)

    def rows(self, texts: Sequence[Tokens], columns: slice = slice(None)) -> Floats:
        """A row per text, computed a batch at a time so that other threads get their turns."""
        rows: dict[int, Floats] = {}
        for batch in batches(texts):
            computed = self._batcher([texts[index] for index in batch])
            rows.update(zip(batch, (row[columns].copy() for row in computed), strict=True))
        return np.array([rows[index] for index in range(len(texts))])

    def _pack(self, texts: Sequence[Tokens]) -> runtimes.Arrays:
        return pack(texts, self._words, self._heads, self._session.inputs, self.row_step)

    def _run(self, texts: Sequence[Tokens]) -> list[Floats]:
        return self._session.run(self._pack(texts))

    @contextmanager
    def _naming_failures(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise ModelError(f"The model {self.files.source} failed: {error}") from error

    @staticmethod
    def _finite(rows: Floats) -> Floats:
        if not np.isfinite(rows).all():
            raise ValueError("it gave numbers that are not finite")
        return rows

    def _compute(self, texts: Sequence[Tokens]) -> list[Floats]:
        rows: dict[int, Floats] = {}
        for batch in batches(texts):
            chosen = [texts[index] for index in batch]
            with self._naming_failures():
                computed = self._finite(self._read_rows(self._run(chosen), chosen))
            rows.update(zip(batch, computed, strict=True))
        return [rows[index] for index in range(len(texts))]


class Entailment(Encoder):
    """Judges whether a premise entails a hypothesis."""

    classifies = True

    def __init__(self, source: str, runtime: str, threads: int | None):
        super().__init__(source, runtime, threads)
        # The same model in bf16, if this one is in int8. It is loaded at the first close call.
        self.finer: Entailment | None = None
        if (
            runtime == runtimes.FASTEST
            and (folder := self.files.graph_folder(classify=True, precision="bf16")) != self._folder
        ):
            load = cache(lambda: runtimes.load(folder / "graph.onnx", runtimes.FAST, threads))
            finer = self.finer = copy(self)
            finer._session = replace(self._session, run=lambda inputs: load().run(inputs))
            finer._batcher = Batcher(finer._compute)

    def _configure(self) -> None:
        labels = self.files.config.get("id2label", {})
        self._labels = len(labels)
        entailing = [int(i) for i, name in labels.items() if name.lower().startswith("entail")]
        if len(entailing) != 1 or self._labels < 2:
            raise ModelError("it is not an entailment (NLI) model: it has no `entailment` label")
        self._entails = entailing[0]

    def pairs(self, premise: list[int], hypothesis: list[int]) -> list[Tokens]:
        """One pair if both texts fit the window; otherwise enough to cover them."""
        return [
            self.frame(part, claim)
            for claim in windows(hypothesis, max(self.room // 2, self.room - len(premise)))
            for part in windows(premise, self.room - len(claim))
        ]

    def log_odds(self, pairs: Sequence[Tokens]) -> Floats:
        logits = self.rows(pairs, slice(self._labels)).reshape(-1, self._labels).astype(float)
        others = np.delete(logits, self._entails, axis=1)
        return np.asarray(logits[:, self._entails] - np.logaddexp.reduce(others, axis=1))

    def states(self, pairs: Sequence[Tokens]) -> Floats:
        """What the model has in mind just before it judges."""
        return self.rows(pairs, slice(self._labels, None))


class Embedder(Encoder):
    """Gives each text a vector of unit length."""

    classifies = False
    row_step = REGISTER

    def _configure(self) -> None:
        trained_on = self.files.read_json("sentence_bert_config.json").get("max_seq_length")
        self.window = min(self.window, trained_on or self.window)
        pooling = self.files.read_json("1_Pooling/config.json")
        self._first_token = bool(pooling.get("pooling_mode_cls_token"))
        self.embed_cached = lru_cache(maxsize=256)(self.embed)
        self._singles: Counter[int] = Counter()
        self._by_length: dict[int, tuple[runtimes.Run, runtimes.Arrays]] = {}

    def rows(self, texts: Sequence[Tokens], columns: slice = slice(None)) -> Floats:
        lanes, total = self._session.lanes, sum(len(text.ids) for text in texts)
        if not lanes or len(texts) < 2 or total <= LONGEST_FIXED:
            return super().rows(texts, columns)
        share = max(FEWEST_IN_A_LANE, total // lanes.count + LONGEST_FIXED)
        waiting = batches(texts, min(BATCH_TOKENS, share))
        order: list[int] = []
        found: list[Floats] = []
        while some := list(islice(waiting, 2 * lanes.count)):
            order += [index for batch in some for index in batch]
            chosen = [[texts[index] for index in batch] for batch in some]
            with self._naming_failures():
                outputs = lanes.run([*map(self._pack, chosen)])
                found += map(self._finite, map(self._read_rows, outputs, chosen))
        return np.concatenate(found)[np.argsort(order), columns]

    def _fix_shape(self, length: int) -> None:
        """One short text spends a third of its time on working out shapes."""
        if self._session.fixed_to:
            probe = [Tokens([index % len(self._words) for index in range(length)])]
            inputs = self._pack(probe)
            run = self._session.fixed_to(inputs)
            # Only if it agrees exactly: certificates are earned on batches.
            if np.array_equal(run(inputs)[0], super()._run(probe)[0]):
                self._by_length[length] = run, inputs

    def _run(self, texts: Sequence[Tokens]) -> list[Floats]:
        ids = texts[0].ids
        length = padded_length(len(ids))
        fixed = self._by_length.get(length)
        if len(texts) > 1 or not fixed:
            if len(texts) == 1 and length <= LONGEST_FIXED:
                self._singles[length] += 1
                if self._singles[length] == SINGLES_BEFORE_FIXING:
                    self._fix_shape(length)
            return super()._run(texts)
        run, inputs = fixed
        inputs["words"][: len(ids)] = self._words[ids]
        inputs["mask"][..., : len(ids)] = 0
        inputs["mask"][..., len(ids) :] = MASKED
        return [run(inputs)[0][: len(ids)]]

    def _read_rows(self, outputs: list[Floats], texts: Sequence[Tokens]) -> Floats:
        *starts, end = accumulate((len(text.ids) for text in texts), initial=0)
        hidden = outputs[0][:end]
        return hidden[starts] if self._first_token else np.add.reduceat(hidden, starts)

    def embed_windows(self, texts: Sequence[list[int]]) -> tuple[Floats, list[int]]:
        """A vector for each window of each tokenised text, and the row where each text starts."""
        pieces: list[Tokens] = []
        starts = []
        for ids in texts:
            starts.append(len(pieces))
            pieces += map(self.frame, windows(ids, self.room))
        return unit(self.rows(pieces)), starts

    def embed_tokens(self, texts: Sequence[list[int]]) -> Floats:
        vectors, starts = self.embed_windows(texts)
        return vectors if len(vectors) == len(texts) else unit(np.add.reduceat(vectors, starts))

    def embed(self, texts: Sequence[str]) -> Floats:
        return self.embed_tokens(self.tokenize_all(texts))

    def word_sums(self, texts: Sequence[list[int]]) -> Floats:
        return unit(np.array([self._words[ids].sum(axis=0, dtype=np.float32) for ids in texts]))


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.sqrt(np.square(vectors).sum(axis=1, keepdims=True) + 1e-12))


def windows(ids: list[int], size: int) -> list[list[int]]:
    """Cover every token with the fewest equal windows that overlap by about a sentence."""
    if len(ids) <= size:
        return [ids]
    overlap = min(32, size // 4)
    count = -(-(len(ids) - overlap) // (size - overlap))
    step = -(-(len(ids) - overlap) // count)
    return [ids[start : start + step + overlap] for start in range(0, count * step, step)]
