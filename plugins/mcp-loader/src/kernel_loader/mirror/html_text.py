"""HTML as markdown, Confluence's storage format included. Imported when first needed."""

import re
from typing import Any

from bs4 import BeautifulSoup, CData, ParserRejectedMarkup, Tag
from bs4.element import NavigableString
from markdownify import MarkdownConverter

from kernel import ValidationFailed

# What Confluence says only in an attribute: the page, file, address or person that a link means.
_TARGETS = ("ri:content-title", "ri:filename", "ri:value", "ri:username", "ri:account-id", "ri:userkey")


class _Converter(MarkdownConverter):
    def convert_pre(self, el: Tag, text: str, parent_tags: Any) -> str:
        """The fence is longer than any run of backticks in the code."""
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
        classes = " ".join(str(tag.get("class")) for tag in (el, el.code) if tag)
        language = "".join(re.findall(r"language-([\w+#-]*)", classes)[:1])
        code = text.strip("\n")
        return f"\n\n{fence}{language}\n{code}\n{fence}\n\n"


def to_markdown(html: str) -> str:
    soup = _parse(html)
    for data in [each for each in soup.descendants if isinstance(each, CData)]:
        data.replace_with(str(data))
    for tag in soup.find_all(True):
        if tag.name == "ac:plain-text-body":
            tag.name = "pre"
        elif tag.name.startswith("ac:") and "link" not in tag.name:
            tag.name = "div"
        elif target := next(filter(None, map(tag.get, _TARGETS)), tag.name == "time" and tag.get("datetime")):
            tag.string = tag.get_text() or f"{target} "
    for text in soup.find_all(string=re.compile(r"\|")):
        if type(text) is NavigableString and text.find_parent(["td", "th"]):
            text.replace_with(text.replace("|", r"\|"))
    # An escaped underscore would hide a file's name from search and from the brief.
    converter = _Converter(
        heading_style="atx",
        bullets="-",
        escape_underscores=False,
        keep_inline_images_in=["td", "th", "p", "a"],
        table_infer_header=True,
    )
    return converter.convert_soup(soup).strip()


def has_no_markdown(html: str) -> bool:
    """Whether all the text is inside tags, with no blank line in it but in code."""
    soup = _parse(html)
    if any(not isinstance(each, Tag) and each.get_text(strip=True) for each in soup.children):
        return False
    prose = (each for each in soup.strings if not each.find_parent(["pre", "code", "ac:plain-text-body"]))
    return not any(each.strip() and re.search(r"\n[ \t\r]*\n", each) for each in prose)


def _parse(html: str) -> BeautifulSoup:
    try:
        # With no tag at all, the parser would warn that the text looks like an address.
        return BeautifulSoup(f"<!---->{html}", "html.parser")
    except ParserRejectedMarkup:
        raise ValidationFailed("Its HTML cannot be read; item.format: text keeps it as it is.") from None
