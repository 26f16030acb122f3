"""HTML as markdown, Confluence's storage format included. Imported when first needed."""

import re
from typing import Any

from bs4 import BeautifulSoup, CData, ParserRejectedMarkup, Tag
from bs4.element import NavigableString
from markdownify import MarkdownConverter

from kernel import ValidationFailed

# What Confluence says only in an attribute: the page, file, address or person that a link means.
_TARGETS = ("ri:content-title", "ri:filename", "ri:value", "ri:username", "ri:account-id", "ri:userkey")
_EMBEDS = ("iframe", "embed", "object", "audio", "video", "source")
_CELLS = ["td", "th"]


class _Converter(MarkdownConverter):
    numbers: dict[int, int]

    def convert_pre(self, el: Tag, text: str, parent_tags: Any) -> str:
        """The fence is longer than any run of backticks in the code."""
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
        classes = " ".join(str(tag.get("class")) for tag in (el, el.code) if tag)
        language = "".join(re.findall(r"language-([\w+#-]*)", classes)[:1])
        code = text.strip("\n")
        return f"\n\n{fence}{language}\n{code}\n{fence}\n\n"

    def convert_img(self, el: Tag, text: str, parent_tags: Any) -> str:
        """Also in a heading or a cell, where the library would leave it out."""
        return str(super().convert_img(el, text, set()))  # type: ignore[misc]

    def convert_li(self, el: Tag, text: str, parent_tags: Any) -> str:
        """The library would count all earlier items again for each item of a numbered list."""
        if not (text.strip() and el.parent and el.parent.name == "ol"):
            return str(super().convert_li(el, text, parent_tags))  # type: ignore[misc]
        bullet = f"{self.numbers[id(el)]}. "
        return bullet + re.sub(r"\n(?=.)", "\n" + " " * len(bullet), text.strip()) + "\n"

    def convert_table(self, el: Tag, text: str, parent_tags: Any) -> str:
        return f"\n\n{text.strip() if _fits_markdown(el) else el}\n\n"


def _fits_markdown(table: Tag) -> bool:
    """Any other table stays HTML: its cells would slip into wrong columns, or its code lose its lines."""

    def span(cell: Tag, name: str) -> int:
        return int(value) if re.fullmatch("[0-9]{1,4}", value := str(cell.get(name))) else 1

    rows = [row.find_all(_CELLS) for row in table.find_all("tr")]
    widths = [sum(span(cell, "colspan") for cell in row) for row in rows]
    is_merged = any(span(cell, "rowspan") > 1 for row in rows for cell in row)
    return not (is_merged or table.find(["table", "pre"]) or any(width > widths[0] for width in widths))


def _spell_out(tag: Tag) -> None:
    """Turn what a tag says only in its name or attributes into something that markdown keeps."""
    if tag.name == "ac:plain-text-body":
        tag.name = "pre"
    elif tag.name == "ac:emoticon":
        tag.insert(0, f":{tag.get('ac:name', 'emoticon')}:")
    elif tag.name.startswith("ac:") and "link" not in tag.name:
        tag.name = "div"
    elif target := next(filter(None, map(tag.get, _TARGETS)), tag.name == "time" and tag.get("datetime")):
        tag.insert(0, "" if tag.get_text() else f"{target} ")
    elif tag.name == "strike":
        tag.name = "del"
    elif tag.name == "input" and tag.get("type") == "checkbox":
        gap = "" if str(tag.next_sibling).startswith(" ") else " "
        tag.insert(0, ("[x]" if tag.has_attr("checked") else "[ ]") + gap)
    elif tag.name in _EMBEDS and (address := tag.get("src") or tag.get("data")):
        tag.name = "span"
        tag.insert(0, f" <{address}> ")
    elif tag.name == "a" and (address := tag.get("href")) and not str(address).startswith("#"):
        if tag.find_parent(["code", "pre"]) and address != tag.get_text():
            tag.append(f" ({address})")
        elif not (tag.get_text(strip=True) or tag.find("img")):
            tag.append(str(address))


def _item_numbers(soup: BeautifulSoup) -> dict[int, int]:
    """The number of each item of a numbered list, by the `id` of its tag."""
    numbers = {}
    for numbered in soup.find_all("ol"):
        first = int(str(numbered.get("start", "1")))
        for number, item in enumerate(numbered.find_all("li", recursive=False), first):
            numbers[id(item)] = number
    return numbers


def to_markdown(html: str) -> str:
    soup = _parse(html)
    for data in [each for each in soup.descendants if isinstance(each, CData)]:
        data.replace_with(str(data))
    for tag in soup.find_all(True):
        for name in ("colspan", "start"):  # the library takes any digits for a number, such as ² or thousands
            if not re.fullmatch("[0-9]{1,9}", str(tag.get(name, "1"))):
                del tag[name]
        _spell_out(tag)
    for table in soup.find_all("table"):
        if _fits_markdown(table) and not table.find_parent("table"):
            for text in table.find_all(string=re.compile(r"\|")):
                if type(text) is NavigableString:
                    text.replace_with(text.replace("|", r"\|"))
    # An escaped underscore would hide a file's name from search and from the brief.
    converter = _Converter(
        heading_style="atx",
        bullets="-",
        escape_underscores=False,
        sub_symbol="<sub>",
        sup_symbol="<sup>",
        table_infer_header=True,
    )
    converter.numbers = _item_numbers(soup)
    return converter.convert_soup(soup).strip()


def has_no_markdown(html: str) -> bool:
    """Whether all the text is inside tags, with no blank line in it but in code."""
    soup = _parse(html)
    if any(not isinstance(each, Tag) and each.get_text(strip=True) for each in soup.children):
        return False
    prose = (each for each in soup.strings if not each.find_parent(["pre", "code", "ac:plain-text-body"]))
    return not any(each.strip() and re.search(r"\n[ \t\r]*\n", each) for each in prose)


def _parse(html: str) -> BeautifulSoup:
    # The parser would look for the end of each unclosed tag again, and then take it for text.
    whole, end, rest = html.rpartition(">")
    html = whole + end + rest.replace("<", "&lt;")
    try:
        # With no tag at all, the parser would warn that the text looks like an address.
        return BeautifulSoup(f"<!---->{html}", "html.parser")
    except ParserRejectedMarkup:
        raise ValidationFailed("Its HTML cannot be read; item.format: text keeps it as it is.") from None
