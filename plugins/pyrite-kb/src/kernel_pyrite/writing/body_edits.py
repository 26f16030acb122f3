"""Change part of a body. Nothing is guessed: no match, or several, is a refusal that shows the candidates."""

import difflib
import re
from typing import Any

from kernel import NotFound, ValidationFailed, current_call
from kernel.kit.markdown import Heading, Markdown, Span
from kernel_pyrite.model.errors import Ambiguous
from kernel_pyrite.model.sections import SHOWN, around, find, shown


def replace(body: str, old: str, new: str, section: str | None) -> str:
    start, end = _section(Markdown(body), section)[1] if section else (0, len(body))
    old = old.replace("\r\n", "\n")
    places: list[int] = []
    while len(places) <= SHOWN and (start := body.find(old, start, end) + 1):
        places.append(start - 1)
    if not places:
        raise NotFound(
            f"old_text is not in the {'section' if section else 'body'}, and nothing was changed.",
            suggestion="Copy it exactly, with its spaces and line breaks.",
            candidates=_similar(body, old),
        )
    if len(places) > 1:
        raise Ambiguous(
            f"old_text is there {max(body.count(old), len(places))} times, and nothing was changed.",
            suggestion="Include more of the text around it, or give section.",
            candidates=[around(body, place, min(len(old), 100)) for place in places[:SHOWN]],
        )
    return body[: places[0]] + new + body[places[0] + len(old) :]


def append(body: str, text: str, section: str | None) -> str:
    markdown = Markdown(body)
    start, end = _section(markdown, section)[1] if section else (0, len(body))
    # An HTML comment often marks the place to add to. Obsidian's comments and definitions close a file.
    footer = [each for each in markdown.comments if body[each.start] == "%"] + markdown.definitions
    end = min((each.start for each in _trailing(body, Span(start, end), footer) if each.start), default=end)
    before, text = body[:end].rstrip("\n"), text.strip("\r\n")
    item = r"[ \t]*(?:[-*+] |\d+\. |\|)"
    same_list = re.match(item, text) and re.match(item, before.rpartition("\n")[2])
    return (
        before
        + ("\n" if same_list else "\n\n")
        + text
        + _gap(body[len(before) : end], body[end:])
        + body[end:]
    )


def replace_section(body: str, text: str, section: str) -> str:
    markdown = Markdown(body)
    heading, (start, end) = _section(markdown, section)
    old, text = body[start:end], text.strip("\r\n")
    if end == len(body) and re.search(r"(?m)^#+ ", old) and _is_left_open(body):
        raise ValidationFailed(
            "A code fence or a comment in this section is never closed, so the headings after it would go too.",
            suggestion="Close it first, with old_text.",
        )
    own = Markdown(text).headings
    if own and own[0][:3] == (heading.level, heading.text, 0):  # the caller repeated the heading
        text = text[own[0].end :].lstrip("\r\n")
    inner = [each for each in markdown.headings if start < each.start < end]
    if lost := [shown(each) for each in inner if each.text not in {kept.text for kept in own}]:
        current_call().warn(f"The section's own subsections went with it: {', '.join(lost[:SHOWN])}.")
    text = "\n\n".join(filter(None, [text, _of_the_whole_file(markdown, Span(start, end), text)]))
    lead = old[: len(old) - len(old.lstrip("\n"))] if old.strip() else "\n\n"
    return (
        body[:start]
        + (lead + text if text else "")
        + _gap(old[len(old.rstrip("\n")) :], body[end:])
        + body[end:]
    )


def _is_left_open(body: str) -> bool:
    """Whether a heading that was added at the end would be none."""
    return all(each.start < len(body) for each in Markdown(f"{body}\n\n# End").headings)


def _of_the_whole_file(markdown: Markdown, section: Span, new_text: str) -> str:
    """What a section holds for other parts of the file: definitions, and the comments at its end."""
    body = markdown.text
    definitions = [each for each in markdown.definitions if section.start <= each.start < section.end]
    kept, position = "", 0
    for start, end in sorted({*definitions, *_trailing(body, section, markdown.comments + definitions)}):
        label = body[start:end].partition("]:")[0] + "]:" if body[start] == "[" else body[start:end]
        if label not in new_text:
            kept += ("\n" if body[position:start] == "\n" else "\n\n") + body[start:end]
            position = end
    if kept:
        current_call().warn(
            "The section's definitions of links and footnotes, and its closing comments, were kept."
        )
    return kept.lstrip("\n")


def _trailing(body: str, section: Span, spans: list[Span]) -> list[Span]:
    """Those of `spans` that begin a line, and that only others of them follow in the section."""
    found, end = [], section.end
    for span in sorted((each for each in spans if section.start <= each.start < section.end), reverse=True):
        if body[span.end : end].strip() or body[span.start - 1 : span.start] not in ("", "\n"):
            break
        found.append(span)
        end = span.start
    return found


def _gap(was: str, rest: str) -> str:
    return (was or "\n\n") if rest else ""


def _section(markdown: Markdown, wanted: str) -> tuple[Heading, Span]:
    heading, end, _ = find(markdown, wanted)
    return heading, Span(heading.end, end)


def _similar(body: str, old: str) -> list[dict[str, Any]]:
    """The places that share the longest run of words with `old`."""
    wanted = re.findall(r"\w+", old.lower())[:30]
    present = [word for word in re.finditer(r"\w+", body[:2_000_000]) if word[0].lower() in wanted][:5000]
    matcher = difflib.SequenceMatcher(None, wanted, [word[0].lower() for word in present], autojunk=False)
    runs = sorted((run for run in matcher.get_matching_blocks() if run.size), key=lambda run: -run.size)
    return [around(body, present[run.b].start(), min(len(old), 300)) for run in runs[:3]]


def refuse_shrinking(old: str, new: str, chunk: int) -> None:
    """A long body that comes back shorter, or without all that lay past the first chunk, was probably read in part."""
    new, unread = new.replace("\r\n", "\n").strip(), old[chunk:].strip()
    lost_tail = (
        unread
        and unread[:40] not in new
        and unread[-40:] not in new
        and old[chunk - 40 : chunk].strip() in new
    )
    if len(old) > chunk and (len(new) < len(old.strip()) or lost_tail):
        raise ValidationFailed(
            f"The body has {len(old):,} characters, and the new one, of {len(new):,}, would drop some. "
            f"A read gives only {chunk:,} at a time, so that may be the part that you have not seen.",
            suggestion="Change a passage with kb_edit. If you mean to drop text, pass allow_shrink.",
            field="body",
        )
