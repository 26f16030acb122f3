"""Find a model's files: in a folder, in the Hugging Face cache, or by a download."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from kernel import NotConfigured

_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_TOKENIZER = "tokenizer.json"
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_ANOTHER = "Give --embedding-model a folder or a Hugging Face name with tokenizer.json and onnx/model.onnx."


@dataclass(frozen=True)
class Files:
    weights: Path
    tokenizer: Path


def on_disk(model: str, *, chosen: bool) -> Files | None:
    """None if it has to be downloaded. A folder that came with a clone cannot replace the default model."""
    folder = Path(os.path.expanduser(model)).absolute()  # noqa: PTH111 (Path.expanduser raises on an unknown user)
    if not _HUB_NAME.fullmatch(model) or (chosen and os.path.isdir(folder)):  # noqa: PTH112
        if files := _files(lambda name: folder / name if os.path.isfile(folder / name) else None):  # noqa: PTH113
            return files
        raise NotConfigured(f"There is no ONNX model in {folder}.", suggestion=_ANOTHER)
    from huggingface_hub import constants, try_to_load_from_cache

    def cached(name: str) -> Path | None:
        try:
            path = try_to_load_from_cache(model, name)
        except (OSError, ValueError) as error:
            raise _unavailable(model, error) from None
        return Path(path) if isinstance(path, str) else None

    files = _files(cached)
    if not files and constants.HF_HUB_OFFLINE:
        raise NotConfigured(
            f"The model {model} is not downloaded, and HF_HUB_OFFLINE is set.",
            suggestion="Unset it, or give --embedding-model a folder.",
        )
    return files


def download(model: str) -> Files:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import RemoteEntryNotFoundError
    from huggingface_hub.utils.tqdm import disable_progress_bars

    def fetched(name: str) -> Path | None:
        try:
            return Path(hf_hub_download(model, name))
        except RemoteEntryNotFoundError:
            return None
        except Exception as error:  # noqa: BLE001 (the hub's client lets its transports' own errors through)
            raise _unavailable(model, error) from None

    disable_progress_bars()
    if files := _files(fetched):
        return files
    raise NotConfigured(f"The model {model} has no ONNX export.", suggestion=_ANOTHER)


def _files(find: Callable[[str], Path | None]) -> Files | None:
    weights = next(filter(None, map(find, _WEIGHTS)), None)
    tokenizer = weights and find(_TOKENIZER)
    return Files(weights, tokenizer) if weights and tokenizer else None


def _unavailable(model: str, error: BaseException) -> NotConfigured:
    # An address in the message may hold a password or a signature.
    cause = re.sub(r"\w+://\S+", "the hub", " ".join(str(error.__cause__ or error).split()))
    return NotConfigured(
        f"The model {model} could not be downloaded: {cause[:160].rstrip('.')}.",
        suggestion="Check its name and the network, or give --embedding-model a folder.",
    )
