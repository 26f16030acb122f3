"""The engine behind tasks and backlog items: claims, moves, blockers and other worktrees."""
