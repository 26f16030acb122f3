"""The pack's part in `search_all` and `project_brief`."""
