"""Index jobs that run in the background of this server. Their reports are files, which all its workers read."""

import json
import os
import secrets
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from kernel import Context, KernelError
from kernel.kit.caches import remove_unused
from kernel.kit.dates import format_time
from kernel.kit.files import replace_file
from kernel.kit.journal import THIS_SERVER

_KEPT = 100


class Jobs:
    def __init__(self, context: Context) -> None:
        self._context, self._folder = context, context.cache_dir / "jobs" / THIS_SERVER

    def submit(self, kb_names: Sequence[str], sync: Callable[[str], Mapping[str, int]]) -> str:
        """Run `sync` on each knowledge base in turn. Progress counts knowledge bases."""
        job_id = secrets.token_hex(6)
        path = self._folder / f"{time.time_ns()}-{job_id}.json"
        report: dict[str, Any] = {
            "job_id": job_id,
            "kb_name": kb_names[0] if len(kb_names) == 1 else None,
            "operation": "sync",
            "status": "running",
            **dict.fromkeys(("progress_current", "added", "updated", "removed"), 0),
            "progress_total": len(kb_names),
            "created_at": format_time(),
        }

        def save() -> None:
            replace_file(path, json.dumps({"kbs": kb_names, "pid": os.getpid(), "report": report}).encode())

        def run() -> None:
            outcome = {"status": "failed", "error": "The job crashed. The server's stderr has the traceback."}
            try:
                for name in kb_names:
                    for key, count in {**sync(name), "progress_current": 1}.items():
                        report[key] += count
                    save()
                outcome = {"status": "completed"}
            except KernelError as error:
                outcome["error"] = str(error)
            finally:
                report.update(outcome, completed_at=format_time())
                save()

        self._prune()
        save()
        self._context.spawn(run, name=f"job {job_id}")
        return job_id

    def reports(self, visible: Collection[str]) -> list[dict[str, Any]]:
        jobs = filter(None, map(_read, sorted(self._folder.glob("*.json"))))
        return [job["report"] for job in jobs if set(job["kbs"]) <= set(visible)]

    def _prune(self) -> None:
        with suppress(OSError):  # another server is at it too
            for path in sorted(self._folder.glob("*.json"))[:-_KEPT]:
                path.unlink()
        remove_unused(self._folder.parent)


def _read(path: Path) -> dict[str, Any] | None:
    import psutil

    try:
        job: dict[str, Any] = json.loads(path.read_bytes())
    except (OSError, ValueError):  # the cache may be emptied at any time
        return None
    if job["report"]["status"] == "running" and not psutil.pid_exists(job["pid"]):
        job["report"] |= {"status": "failed", "error": "The worker that ran the job has ended."}
    return job
