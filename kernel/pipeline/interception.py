"""Run a call inside the `kernel_call` chain, so that packs can log it, limit it or refuse it."""

from collections.abc import Callable
from typing import Any

from kernel.errors import KernelError
from kernel.hookspecs import hookimpl
from kernel.packs.lifecycle import Lifecycle
from kernel.pipeline.calls import Call


class Interception:
    """The innermost link of the chain. What the other links return is ignored, so none can change a result."""

    def __init__(self, lifecycle: Lifecycle) -> None:
        self._lifecycle = lifecycle
        self._waiting: dict[str, Callable[[], None]] = {}
        lifecycle.intercept(self)

    def run(self, call: Call, work: Callable[[Call], Any]) -> Any:
        results: list[Any] = []
        self._waiting[call.id] = lambda: results.append(work(call))
        try:
            self._lifecycle.call_hook("kernel_call", {"call": call})
        finally:
            self._waiting.pop(call.id, None)
        if not results:
            raise KernelError(f"{call.name} failed, and a pack's kernel_call hid the error.")
        return results[0]

    @hookimpl(trylast=True)
    def kernel_call(self, call: Call) -> None:
        if work := self._waiting.pop(call.id, None):  # another host may share the plugin manager
            work()
