"""The options after `kernel mcp` in a client's entry.

Running the set-up again never widens what someone chose before: the entry keeps its tier and its filters unless new
ones are given. Any other option must be given again, and a note names each one that was dropped.
"""

from typing import Any

from kernel.cli.clients.job import Job
from kernel.cli.clients.known import Client, Entry
from kernel.cli.clients.launch import Launch, from_root
from kernel.pipeline.calls import TIERS, Caller, Tier, lower_tier
from kernel.pipeline.host import Host
from kernel.settings.model import Config

Options = dict[str, list[str]]
"""Each flag with its values."""
_FILTERS = ("--tools", "--exclude-tools", "--essential")
_ALWAYS_WRITTEN_ANEW = ("--tier", "--root")


def new_options(client: Client, job: Job, launch: Launch, old: Entry, notes: list[str]) -> list[str]:
    tier, before = _tier(job.host, old), options_of(old)
    kept = _kept(job, launch, before)
    if kept and job.keep_options:
        notes.append(f"The entry keeps {', '.join(kept)}. This run was not given that, and did not use it.")
    words = [*launch.options, *as_words(kept)]
    if job.project:
        words = [from_root(word, job.root) for word in words]
    count = len(job.host.registry.tools(Caller("", tier)))
    is_short_list = job.host.config.compact or "--essential" in words
    if client.tool_cap and count > client.tool_cap and not is_short_list:
        words.append("--compact")
        notes.append(
            f"Compact mode is on, because {count} tools are past this client's cap of {client.tool_cap}."
        )
    if dropped := [flag for flag in before if flag not in (*_ALWAYS_WRITTEN_ANEW, *words)]:
        notes.append(f"The entry no longer has {', '.join(dropped)}. To keep an option, give it again.")
    return ["--tier", tier, *_root_option(client, job), *words]


def options_of(entry: Entry) -> Options:
    """`--flag value` and `--flag=value` read alike."""
    words = [str(word) for word in entry.get("args", ["mcp"])]
    options: Options = {}
    values: list[str] = []
    for word in words[words.index("mcp") + 1 :]:
        value = word
        if word.startswith("--"):
            flag, _, value = word.partition("=")
            values = options.setdefault(flag, [])
        if value:
            values.append(value)
    return options


def as_words(options: Options) -> list[str]:
    """A flag is repeated for each of its values."""
    words: list[str] = []
    for flag, values in options.items():
        words += [word for value in values for word in (flag, value)] or [flag]
    return words


def variables_of(entry: Entry) -> dict[str, Any]:
    return entry["env"] if isinstance(entry.get("env"), dict) else {}


def _kept(job: Job, launch: Launch, before: Options) -> Options:
    """The old options that stay although this run was not given them."""
    lasting = before if job.keep_options else _FILTERS
    decided_anew = (*_ALWAYS_WRITTEN_ANEW, "--compact", *launch.options)
    return {flag: before[flag] for flag in lasting if flag in before and flag not in decided_anew}


def _tier(host: Host, old: Entry) -> Tier:
    """The one given with --tier. Without it, the entry's own, unless the settings now allow less."""
    flagged = options_of(old).get("--tier")
    written = str(flagged[-1] if flagged else variables_of(old).get("KERNEL_TIER", "")).lower()
    if "tier" in host.sources.flags.get("", {}) or not written:
        return host.config.tier
    kept = next((each for each in TIERS if each == written), TIERS[0])
    is_set = any(host.sources.candidates("", "tier", Config.model_fields["tier"]))
    return lower_tier(kept, host.config.tier) if is_set else kept


def _root_option(client: Client, job: Job) -> list[str]:
    """A project's entry names no checkout, so that it serves whichever worktree the client has open."""
    if not job.project:
        return ["--root", str(job.root)]
    if client.root:
        return ["--root", client.root]
    return ["--root", "."] if job.subfolder else []
