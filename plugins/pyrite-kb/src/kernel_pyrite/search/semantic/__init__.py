"""Search by meaning. Start with `service`, which loads the `semantic` extra when it is first needed."""
