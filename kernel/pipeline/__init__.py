"""The steps of every call, from its arguments to its reply. Start with `host`."""
