"""The embedding model, which turns a text into a vector."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

from kernel import NotConfigured
from kernel.kit.text import printable
from kernel_pyrite.search.semantic.download import Files

Vector = NDArray[np.float32]
_MOST_TOKENS = 512


def unit(vector: NDArray[np.floating]) -> Vector:
    return (vector / (np.linalg.norm(vector) or 1)).astype(np.float32)


class Model:
    """Any number of threads may use it at once. Each text takes one core."""

    def __init__(self, files: Files) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        onnxruntime.disable_telemetry_events()
        self._folder = files.tokenizer.parent
        with self._errors("cannot be loaded"):
            tokenizer = Tokenizer.from_file(str(files.tokenizer))
            tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=_MOST_TOKENS)
            self._tokenizer = tokenizer.compile()
            self._session = onnxruntime.InferenceSession(files.weights, options, ["CPUExecutionProvider"])
            self._inputs = [each.name for each in self._session.get_inputs()]
            self.digest = _digest(files)
        self.width = len(self.embed("A trial."))

    def embed(self, text: str) -> Vector:
        """The mean of the tokens' vectors, at length 1. One text at a time is faster than a padded batch."""
        with self._errors("failed on a text"):
            ids = np.array([self._tokenizer.encode(printable(text)).ids], np.int64)
            given = {
                "input_ids": ids,
                "attention_mask": np.ones_like(ids),
                "token_type_ids": np.zeros_like(ids),
            }
            output = self._session.run(None, {name: given[name] for name in self._inputs})[0][0]
        return unit(output.mean(axis=0) if output.ndim == 2 else output)

    def count_tokens(self, text: str) -> int:
        with self._errors("failed on a text"):
            return len(self._tokenizer.encode(printable(text)).ids)

    @contextmanager
    def _errors(self, what: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # noqa: BLE001 (the two libraries' errors have no narrower class in common)
            raise NotConfigured(
                f"The model in {self._folder} {what}: {str(error)[:200].rstrip('.')}.",
                suggestion="Delete it to have it fetched again, or give --embedding-model another one.",
            ) from None


def _digest(files: Files) -> str:
    """Names the model by its content, so that a folder and a download of one model share their vectors."""
    whole = hashlib.sha256()
    for path in (files.weights, files.tokenizer):
        with path.open("rb") as file:
            whole.update(hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()[:16]
