"""The working context of each git branch, saved and resumed."""
