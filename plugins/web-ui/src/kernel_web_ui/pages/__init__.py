"""The shipped pages, in the order of the menu."""

from kernel_web_ui.pages import (
    board,
    code,
    decisions,
    editor,
    entries,
    entry,
    history,
    home,
    item,
    links,
    search,
)

_MODULES = (home, board, item, search, entries, entry, editor, links, decisions, code, history)
PAGES = [page for module in _MODULES for page in module.PAGES]
