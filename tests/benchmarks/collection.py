"""A generated collection with the shape of a large real one. The same size always gives the same files.

For each 4,400 entries there are 43 MB of bodies: the median has 4,000 characters, 572 have over 20,000,
and one has 1.3 million. Words are made up, and are as unevenly common as those of a language.
"""

import itertools
import random
from dataclasses import dataclass
from pathlib import Path
from statistics import NormalDist

from kernel.kit.text import STOP_WORDS

ENTRIES = 4400
_CHARACTERS, _MEDIAN, _LONG, _LONG_ONES, _LONGEST = 43_000_000, 4000, 20_000, 572, 1_300_000
_SHARES = {"archive": 58, "research": 20, "people": 12, "practice": 7, "guide": 3}
_TYPES = ("note", "note", "document", "person", "organization", "event", "topic")


@dataclass(frozen=True)
class Collection:
    root: Path
    entries: list[tuple[str, str]]
    """Each entry's knowledge base and id."""
    queries: list[str]
    """One to three words each, drawn as the text is, so that common words are asked for most."""
    word: str
    """One that is sure to be found."""


def body_lengths(count):
    """Log-normal, with the tail squeezed to give the real total."""
    normal = NormalDist()
    spread = 1 / normal.inv_cdf(1 - _LONG_ONES / ENTRIES)
    lengths = [
        _MEDIAN * (_LONG / _MEDIAN) ** (spread * normal.inv_cdf((n + 0.5) / count)) for n in range(count)
    ]
    giants = count // ENTRIES
    lengths = lengths[: count - giants]
    excess = [max(length - _LONG, 0) for length in lengths]
    spare = _CHARACTERS * count / ENTRIES - giants * _LONGEST - sum(lengths) + sum(excess)
    squeeze = 1 - spare / sum(excess)
    return [int(n - over * squeeze) for n, over in zip(lengths, excess, strict=True)] + [_LONGEST] * giants


class _Prose:
    def __init__(self, chance):
        self._chance = chance
        syllables = [a + b + c for a in "bcdfghlmnprstv" for b in "aeiou" for c in ("", "", "n", "r", "s")]
        endings = ("", "", "", "s", "ed", "ing", "ation")
        made = (
            "".join(chance.choices(syllables, k=chance.randint(2, 3))) + chance.choice(endings)
            for _ in range(90_000)
        )
        self._words = [*sorted(STOP_WORDS), *dict.fromkeys(made)]
        self._weights = list(itertools.accumulate(1 / (rank + 2.7) for rank in range(len(self._words))))
        self._sentences = [
            " ".join(self.words(chance.randint(6, 30))).capitalize() + "." for _ in range(60_000)
        ]

    def words(self, count):
        return self._chance.choices(self._words, cum_weights=self._weights, k=count)

    def telling(self, count):
        return [word for word in self.words(count * 12) if word not in STOP_WORDS][:count]

    def body(self, length, ids):
        chance, parts, size = self._chance, [], 0
        while size < length:
            part = " ".join(chance.choices(self._sentences, k=chance.randint(2, 6)))
            if (roll := chance.random()) < 0.2:
                part = f"## {' '.join(self.telling(3)).title()}\n\n{part}"
            elif roll < 0.45:
                part += f" See [[{chance.choice(ids)}]] — “{self.words(1)[0]}”."
            parts.append(part)
            size += len(part) + 2
        return "\n\n".join(parts)[:length]


def generate(root, count=ENTRIES):
    """Write `count` entries into five knowledge bases, each a folder of `root`."""
    chance = random.Random(count)
    prose, lengths = _Prose(chance), body_lengths(count)
    chance.shuffle(lengths)
    titles = [prose.telling(chance.randint(2, 6)) for _ in lengths]
    kbs = chance.choices(list(_SHARES), list(_SHARES.values()), k=count)
    entries = [
        (kb, f"{'-'.join(title[:3])}-{n}") for n, (kb, title) in enumerate(zip(kbs, titles, strict=True))
    ]
    ids = {name: [each for kb, each in entries if kb == name] for name in _SHARES}
    for name in _SHARES:
        for kind in _TYPES:
            (root / name / kind).mkdir(parents=True, exist_ok=True)
        (root / name / "kb.yaml").write_text(f"name: {name}\n")
    for (kb, entry_id), title, length in zip(entries, titles, lengths, strict=True):
        kind = chance.choice(_TYPES)
        lines = [f"id: {entry_id}", f'title: "{" ".join(title).title()}"', f"type: {kind}"]
        lines += [f"tags: [{', '.join(prose.telling(4))}]", f"importance: {chance.randint(1, 10)}"]
        if kind in ("event", "document"):
            lines.append(
                f"date: '{chance.randint(1950, 2025)}-0{chance.randint(1, 9)}-{chance.randint(10, 28)}'"
            )
        lines.append("links:")
        for target in chance.choices(ids[kb], k=chance.randint(1, 4)):
            lines += [
                f"- target: {target}",
                "  relation: related_to",
                f"  note: {' '.join(prose.telling(8))}",
            ]
        text = "\n".join(["---", *lines, "---", "", prose.body(length, ids[kb]), ""])
        (root / kb / kind / f"{entry_id}.md").write_text(text, "utf-8")
    return Collection(root, entries, [" ".join(prose.telling(n % 3 + 1)) for n in range(300)], titles[0][0])
