"""Quality checks on entries. They are rules alone: no language model takes part."""
