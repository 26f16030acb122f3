"""Search by meaning. `meaning` is the way in, and loads what needs the `semantic` extra when it is first wanted."""
