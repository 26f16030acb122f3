"""The tools, prompts and resources. These modules load at start-up, so they import engines only when called."""
