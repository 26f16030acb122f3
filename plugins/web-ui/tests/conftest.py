from web_ui_support import site  # noqa: F401
