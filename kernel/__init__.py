"""The whole API of a pack author. `kernel.kit` adds a toolbox, and `kernel.testing` a test host."""

# Commands are part of a pack's API. This adds about 60 ms to the import, which every `kernel` command pays anyway.
from kernel.cli.console import Console, pass_console
from kernel.cli.options import HostCommand
from kernel.context import Answer, Context
from kernel.declare import (
    ClientEvent,
    InitStep,
    Prompt,
    Resource,
    Route,
    TeamStore,
    Tool,
    prompt,
    resource,
    tool,
)
from kernel.errors import (
    Busy,
    Conflict,
    KernelError,
    NotConfigured,
    NotFound,
    ReadOnly,
    StorageError,
    Unreadable,
    ValidationFailed,
    near,
)
from kernel.hookspecs import hookimpl, hookspec
from kernel.pipeline.arguments import Alias, Bulk, Choices, Complete
from kernel.pipeline.budget import Body
from kernel.pipeline.calls import Call, Caller, Project, Tier, current_call
from kernel.pipeline.replies import Embedded, Media
from kernel.pipeline.session import Session
from kernel.settings.sources import Env, Flag, UserOnly

__all__ = [
    "Alias",
    "Answer",
    "Body",
    "Bulk",
    "Busy",
    "Call",
    "Caller",
    "Choices",
    "ClientEvent",
    "Complete",
    "Conflict",
    "Console",
    "Context",
    "Embedded",
    "Env",
    "Flag",
    "HostCommand",
    "InitStep",
    "KernelError",
    "Media",
    "NotConfigured",
    "NotFound",
    "Project",
    "Prompt",
    "ReadOnly",
    "Resource",
    "Route",
    "Session",
    "StorageError",
    "TeamStore",
    "Tier",
    "Tool",
    "Unreadable",
    "UserOnly",
    "ValidationFailed",
    "current_call",
    "hookimpl",
    "hookspec",
    "near",
    "pass_console",
    "prompt",
    "resource",
    "tool",
]
