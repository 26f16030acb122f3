"""No address and no form crashes a page. FUZZ_EXAMPLES=300 runs it long."""

import os
import random
from urllib.parse import parse_qsl, urlencode, urljoin, urlsplit

import pytest

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "30"))
ODD = [
    "",
    " ",
    "..",
    "-1",
    "9" * 30,
    "²",
    "a\0b",
    "a\nb: c",
    "[[",
    "{",
    "[]",
    "null",
    "NaN",
    "é😀",
    "x" * 5000,
]
ODD += ["<script>odd()</script>", '"><script>odd()</script>', "[" * 5000, '{"limit": []}']
STARTS = ["/ui", "/ui/entry?kb=team&id=how-payments-work", "/ui/search?q=charge"]
OF_THE_SESSION = ("/ui/sign", "/ui/static")


def check(response, what):
    assert response.status_code < 500, what
    assert "<script>odd()" not in response.text, what


@pytest.fixture(scope="module")
def pages(site):
    """One of each page and each set of arguments, by following links."""
    waiting, found = list(STARTS), {}
    for address in waiting:
        parts = urlsplit(address)
        kind = (parts.path, *sorted(dict(parse_qsl(parts.query))))
        if kind not in found and not parts.path.startswith(OF_THE_SESSION):
            found[kind] = page = site.reader.get(address)
            waiting += [each["href"] for each in page.select('a[href^="/ui"]')]
    assert len(found) > 15
    return list(found.values())


@pytest.mark.slow
def test_an_odd_value_in_an_address_crashes_no_page_and_runs_no_script(site, pages):
    places = [
        (urlsplit(page.address), name)
        for page in pages
        for name, _ in parse_qsl(urlsplit(page.address).query)
    ]
    for chance in map(random.Random, range(2 * EXAMPLES)):
        parts, name = chance.choice(places)
        query = urlencode(dict(parse_qsl(parts.query)) | {name: chance.choice(ODD)})
        check(site.reader.http.get(f"{site.reader.origin}{parts.path}?{query}"), (parts.path, query[:200]))


@pytest.mark.slow
def test_an_odd_value_in_a_form_crashes_no_page_and_runs_no_script(site, pages):
    forms = [(page, form) for page in pages for form in page.select("form") if form.select("[name]")]
    forms = [(page, form) for page, form in forms if not form.get("action", "").startswith(OF_THE_SESSION)]
    for chance in map(random.Random, range(2 * EXAMPLES)):
        page, form = chance.choice(forms)
        fields = {each["name"]: each.get("value") or each.get_text() for each in form.select("[name]")}
        fields |= {each["name"]: each.option.get("value", "") for each in form.select("select:has(option)")}
        fields[name := chance.choice([*fields])] = chance.choice(ODD)
        address, http = urljoin(page.address, form.get("action", "")), site.reader.http
        if form.get("method") == "post":
            response = http.post(address, data=fields, headers={"Origin": site.reader.origin})
        else:
            response = http.get(address, params=fields)
        check(response, (address, name, fields[name][:50]))
