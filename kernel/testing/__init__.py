"""For any pack's tests: a host in this process, a real server in another, and the rules that every pack meets."""

from kernel.pipeline.session import Session
from kernel.testing.local import open_host
from kernel.testing.process import Server, run_cli, serve
from kernel.testing.rules import check_pack

__all__ = ["Server", "Session", "check_pack", "open_host", "run_cli", "serve"]
