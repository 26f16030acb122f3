"""What editors such as Obsidian add to plain markdown: their settings, inline syntax and canvases."""
