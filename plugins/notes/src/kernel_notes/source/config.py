"""ai-notes.config.ts, read without being run: literal settings count, and the rest are named."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kernel import KernelError, Unreadable, near
from kernel.kit.files import inside
from kernel_notes.source.tree import exists, read_text
from kernel_notes.source.ts_literals import default_export

FILE_NAMES = tuple(f"ai-notes.config.{suffix}" for suffix in ("ts", "js", "mjs"))
DEFAULT_OUTPUT = ".ai-notes"
MAX_BYTES = 256 * 1024
_LISTS = {
    "include": "include",
    "exclude": "exclude",
    "analysis.sideEffectPackages": "side_effect_packages",
    "analysis.apiCallPatterns": "call_texts",
}
_TEXTS = {"output": "output", "tsconfigPath": "tsconfig"}
_UNUSED = {
    "llm": "no model is called",
    "maxSourceLines": "no model is called",
    "language": "notes are written in English",
    "staleThresholdDays": "a note is stale when its source has changed",
}


@dataclass
class Config:
    include: list[str] | None = None
    exclude: list[str] | None = None
    output: str = DEFAULT_OUTPUT
    tsconfig: str | None = None
    side_effect_packages: list[str] = field(default_factory=list)
    call_texts: list[str] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    """Settings that would matter, but could not be read."""
    unused: list[str] = field(default_factory=list)


def load_config(root: Path) -> Config:
    """Raises `Unreadable` for a file that is broken, since the defaults could then rewrite the wrong notes."""
    name = next((name for name in FILE_NAMES if exists(root / name)), None)
    if name is None:
        return Config()
    try:
        settings, unread = default_export(read_text(inside(root, name), MAX_BYTES))
    except KernelError as error:
        raise Unreadable(f"{name}: {error.message}", suggestion=error.suggestion, **error.details) from None
    config = Config(unread=[each for key, each in unread if key.partition(".")[0] not in _UNUSED])
    if isinstance(settings.get("analysis"), dict):
        settings |= {f"analysis.{key}": value for key, value in settings.pop("analysis").items()}
    for key, value in settings.items():
        _apply(config, key, value)
    config.call_texts = _plain_texts(config)
    config.output = _output(root, name, config.output)
    config.unread = [f"{name}: {each}" for each in config.unread]
    config.unused = [f"{name}: {each}" for each in config.unused]
    return config


def _apply(config: Config, key: str, value: Any) -> None:
    if key in _LISTS and isinstance(value, list | str) and all(isinstance(each, str) for each in value):
        setattr(config, _LISTS[key], [value] if isinstance(value, str) else value)
    elif key in _TEXTS and isinstance(value, str):
        setattr(config, _TEXTS[key], value.replace("\\", "/"))
    elif key in _UNUSED:
        if (key, value) != ("language", "en"):
            config.unused.append(f"{key} has no effect, because {_UNUSED[key]}.")
    elif key in _LISTS or key in _TEXTS:
        config.unread.append(f"{key} must be {'a list of strings' if key in _LISTS else 'a string'}.")
    else:
        hint = "".join(f" Did you mean {each}?" for each in near(key, [*_LISTS, *_TEXTS, *_UNUSED])[:1])
        config.unread.append(f"{key} is not a setting.{hint}")


def _plain_texts(config: Config) -> list[str]:
    # A pattern from a cloned repository could be one that never finishes, so none is run.
    texts = []
    for pattern in config.call_texts:
        if re.search(r"[*+?\[{^$]|\\\w|\(.*\|", re.sub(r"\\\W", "", pattern)):
            config.unread.append(f"analysis.apiCallPatterns: {pattern!r} is not used. Give plain text.")
        else:
            texts += [re.sub(r"\\(\W)", r"\1", each) for each in pattern.split("|") if each]
    return texts


def _output(root: Path, name: str, output: str) -> str:
    try:
        place = inside(root, output).relative_to(root)
    except KernelError:
        place = Path()
    if not place.parts or ".git" in (part.lower() for part in place.parts):
        raise Unreadable(
            f"{name}: output is {output!r}, which is not a folder for notes inside the project.",
            suggestion=f"Use one such as {DEFAULT_OUTPUT!r}.",
        )
    return place.as_posix()
