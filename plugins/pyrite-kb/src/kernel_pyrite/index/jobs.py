"""Index jobs that run in the background of this server."""

import secrets
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from kernel import Context, KernelError
from kernel.kit.dates import format_time

_KEPT = 100


@dataclass
class _Job:
    kb_names: Sequence[str]
    report: dict[str, Any]
    thread: threading.Thread


class Jobs:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._jobs: dict[str, _Job] = {}
        self._lock = threading.Lock()

    def submit(self, kb_names: Sequence[str], sync: Callable[[str], Mapping[str, int]]) -> str:
        """Run `sync` on each knowledge base in turn. Progress counts knowledge bases."""
        job_id = secrets.token_hex(6)
        report: dict[str, Any] = {
            "job_id": job_id,
            "kb_name": kb_names[0] if len(kb_names) == 1 else None,
            "operation": "sync",
            "status": "running",
            **dict.fromkeys(("progress_current", "added", "updated", "removed"), 0),
            "progress_total": len(kb_names),
            "created_at": format_time(),
        }

        def run() -> None:
            outcome = {"status": "failed", "error": "The job crashed. The server's stderr has the traceback."}
            try:
                for name in kb_names:
                    for key, count in {**sync(name), "progress_current": 1}.items():
                        report[key] += count
                outcome = {"status": "completed"}
            except KernelError as error:
                outcome["error"] = str(error)
            finally:
                report.update(outcome, completed_at=format_time())

        with self._lock:
            for old in [key for key, job in self._jobs.items() if not job.thread.is_alive()][:-_KEPT]:
                del self._jobs[old]
            self._jobs[job_id] = _Job(kb_names, report, self._context.spawn(run, name=f"job {job_id}"))
        return job_id

    def reports(self, visible: Collection[str]) -> list[dict[str, Any]]:
        with self._lock:
            return [dict(job.report) for job in self._jobs.values() if set(job.kb_names) <= set(visible)]
