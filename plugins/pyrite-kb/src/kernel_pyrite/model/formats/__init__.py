"""Other tools' files, read as entries where they lie: ADRs, Backlog.md and beads."""
