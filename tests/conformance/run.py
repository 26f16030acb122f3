"""Run the official MCP conformance suite against a real server, for both protocol eras. Needs npx."""

import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
SUITE = [
    "npx",
    "-y",
    "-p",
    "node@22",
    "-p",
    "@modelcontextprotocol/conformance@0.2.0-alpha.12",
    "conformance",
]


def main():
    """Further words on the command line go to the server, such as --workers 2."""
    sys.path.insert(0, str(HERE.parent))
    from kernel_support import Place

    failed = False
    with (
        tempfile.TemporaryDirectory() as scratch,
        Place(Path(scratch)).with_pack("conformance").http(*sys.argv[1:]) as team,
    ):
        for version in ("2025-11-25", "2026-07-28"):
            options = ["--requirements", version, "--expected-failures", HERE / f"left-out-{version}.yaml"]
            done = subprocess.run(
                [*SUITE, "server", "--url", team.url, *options],
                cwd=scratch,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=900,
                check=False,
            )
            if done.returncode:
                failed = True
                print(done.stdout[-8000:], done.stderr[-2000:])
            print(f"Conformance {version}: {'not' if done.returncode else 'all'} as expected")
    return failed


if __name__ == "__main__":
    sys.exit(main())
