"""The embedding model: where its files are, and text to vectors."""

import hashlib

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

from kernel import NotConfigured
from kernel_pyrite.semantic.source import Files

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
        try:
            tokenizer = Tokenizer.from_file(str(files.tokenizer))
            tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=_MOST_TOKENS)
            self._tokenizer = tokenizer.compile()
            self._session = onnxruntime.InferenceSession(files.weights, options, ["CPUExecutionProvider"])
            self._inputs = [each.name for each in self._session.get_inputs()]
            self.width = len(self.embed("A trial."))
            self.digest = _digest(files)
        except Exception as error:  # noqa: BLE001 (the two libraries' errors have no narrower class in common)
            raise NotConfigured(
                f"The model in {files.tokenizer.parent} cannot be loaded: {str(error)[:200].rstrip('.')}.",
                suggestion="Fetch it again, or give --embedding-model another one.",
            ) from None

    def embed(self, text: str) -> Vector:
        """The mean of the tokens' vectors, at length 1. One text at a time is faster than a padded batch."""
        ids = np.array([self._tokenizer.encode(text.encode(errors="replace").decode()).ids], np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        output = self._session.run(None, {name: given[name] for name in self._inputs})[0][0]
        return unit(output.mean(axis=0) if output.ndim == 2 else output)


def _digest(files: Files) -> str:
    """Names the model by its content, so that a folder and a download of one model share their vectors."""
    whole = hashlib.sha256()
    for path in (files.weights, files.tokenizer):
        with path.open("rb") as file:
            whole.update(hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()[:16]
