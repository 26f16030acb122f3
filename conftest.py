"""No test downloads an embedding model or finds one by chance. Those that need it ask for the `model` fixture."""

import os
from pathlib import Path

# Read when the hub's client is imported, here and in every server that a test starts.
os.environ.setdefault("TESTS_HUB_OFFLINE", os.environ.get("HF_HUB_OFFLINE", "0"))
os.environ.setdefault("TESTS_HUB_CACHE", os.environ.get("HF_HUB_CACHE", ""))
os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["HF_HUB_CACHE"] = str(Path(__file__).with_name("tests") / "no-models-here")
