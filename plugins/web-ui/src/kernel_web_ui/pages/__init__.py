"""The shipped pages, in the order of the menu."""

from kernel_web_ui.pages import code, editor, entries, entry, history, home, links, search

PAGES = [
    page for module in (home, search, entries, entry, editor, links, code, history) for page in module.PAGES
]
