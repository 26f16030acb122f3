"""From replies to HTML."""
