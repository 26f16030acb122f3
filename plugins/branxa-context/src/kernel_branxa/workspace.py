"""The pack's state: a project's checkout and stores, and what the tools and commands do with them."""

import os
import uuid
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from kernel import KernelError, NotConfigured, NotFound, Unreadable, ValidationFailed, current_call, near
from kernel.kit.git import Checkout
from kernel_branxa import automatic, render
from kernel_branxa.automatic import Automatic
from kernel_branxa.branch_summary import BranchSummary, summarise
from kernel_branxa.entries import DEFAULT_TASK, EPOCH, Entry, Handoff, Notes, Snapshot
from kernel_branxa.extraction import extract
from kernel_branxa.store import FOLDER, Config, Store, branch_of, file_name
from kernel_branxa.work_tree import DETACHED, WorkTree

MAX_SAVE_CHARACTERS = 30_000
MAX_FILES_SAVED = 1000
MAX_LOG_COUNT = 100
MAX_COMMITS_SAVED = 100


class Workspace:
    def __init__(self, root: Path, data_dir: Path) -> None:
        self._root, self._automatic_dir = root, data_dir / "automatic"
        self._start = _working_folder(root)
        self._checkout: WorkTree | None = None
        self._stores: dict[Path, Store] = {}

    def checkout(self, action: str = "resume") -> WorkTree:
        if self._checkout is None:
            try:
                self._checkout = WorkTree.at(self._root)
            except NotConfigured:
                raise NotConfigured(
                    f"Branxa {action} requires a git repository.",
                    suggestion=f"Run `git init` in {self._root}, or give --root.",
                ) from None
        return self._checkout

    def has_history(self) -> bool:
        """Whether there is anything to serve."""
        try:
            return any(store.files() for store in self._all_stores())
        except NotConfigured:
            return False

    def save(self, notes: Notes, *, auto: bool = False) -> str:
        branch = self.checkout("save").head()
        if auto:
            notes = notes.over(extract(self._start, self._root))
        self._append(branch, replace(notes, task=notes.task or DEFAULT_TASK))
        return f"Saved context for branch '{branch}'."

    def keep_automatic(self, text: str, occasion: str) -> None:
        if Checkout.find(self._root):
            automatic.keep(self._automatic_file(self.checkout().head()), text, occasion)

    def automatic(self, branch: str = "") -> Automatic | None:
        """The summary that a client last handed over, unless a save is newer. A token's holder gets none."""
        if current_call().subject or not self._automatic_dir.is_dir() or not Checkout.find(self._root):
            return None
        name = branch or self.checkout().head()
        found = automatic.read(self._automatic_file(name), name)
        return None if found and any(each.at > found.at for each in self.entries(name)) else found

    def _automatic_file(self, branch: str) -> Path:
        return automatic.file_of(self._automatic_dir, self.checkout().common_dir, branch)

    def hand_off(self, assignee: str, note: str) -> str:
        branch = self.checkout("handoff").head()
        if not assignee.strip():
            raise ValidationFailed(
                "The assignee is empty.", suggestion="Name who takes over.", field="assignee"
            )
        entries, handoff = self.entries(branch), Handoff(assignee.strip(), note.strip())
        notes = summarise(branch, entries).notes if entries else Notes(f"Handoff to {handoff.assignee}")
        self._append(branch, notes, handoff)
        return f"Handed off branch '{branch}' to {handoff.assignee}."

    def resume(self, branch: str) -> str:
        name = self._named(branch)
        own, inherited = self.summaries(name)
        parts = [render.resume(own) if own else f"No saved context found for branch '{name}'."]
        if inherited:
            parts += [
                f"It was made from '{inherited.branch}', which has this context:",
                render.resume(inherited),
            ]
        elif branch and not own and (close := near(name, map(branch_of, self._files()))):
            current_call().warn(f"Did you mean {' or '.join(map(repr, close))}?")
        if latest := self.automatic(name):
            parts.append(f"Automatic Summary ({latest.origin}): " + "\n  ".join(latest.text.splitlines()))
        return "\n\n".join(parts)

    def recall(self, entry_id: str) -> str:
        self.checkout()
        for entry in self.all_entries():
            if entry.id == entry_id:
                return render.resume(summarise(entry.branch, [entry]))
        raise NotFound(
            f"No save has the id {entry_id[:100]!r}.", suggestion="Leave entry out for the latest."
        )

    def log(self, count: int | None, offset: int, *, every_branch: bool) -> str:
        checkout = self.checkout("log")
        entries = self.all_entries() if every_branch else self.entries(checkout.head())
        wanted = min(max(self._config().log_count if count is None else count, 1), MAX_LOG_COUNT)
        shown = entries[::-1][offset : offset + wanted]
        if entries and not shown:
            return f"There are {len(entries):,} context entries, and none from offset {offset}."
        if wanted != count and (left := len(entries) - offset - len(shown)) > 0:
            current_call().warn(f"{left:,} more are older. Continue with offset {offset + len(shown)}.")
        return render.log(shown)

    def diff(self) -> str:
        checkout = self.checkout("diff")
        branch = checkout.head()
        if not (entries := self.entries(branch)):
            return f"No saved context found for branch '{branch}'."
        now = summarise(branch, entries)
        others = [entry for entry in entries if entry is not now.save]
        return render.diff(now, summarise(branch, others) if others else None, checkout.snapshot(0).changed)

    def summaries(self, name: str) -> tuple[BranchSummary | None, BranchSummary | None]:
        """A branch's state, or its parent's if nothing has been saved on it yet."""
        own = self._summary(name, name)
        if not (own and own.informative) and set(self._files()) - {file_name(name)}:
            for parent in self.checkout().ancestors(name):
                try:
                    if (inherited := self._summary(parent, name)) and inherited.informative:
                        return own, inherited
                except Unreadable as error:
                    current_call().warn(str(error))
        return own, None

    def entries(self, name: str) -> list[Entry]:
        """A branch's entries, oldest first. Raises `Unreadable` if its history is damaged."""
        if not name.startswith(DETACHED):
            # Branxa files a branch under heads/NAME while a tag has the same name.
            names = {file_name(name), file_name(f"heads/{name}")}
            if set(self._files()) - names:
                names |= set(map(file_name, self.checkout().former_names(name)))
            return _in_order([entry for each in sorted(names) for entry in self._read(each)])
        line, files = self.checkout().detached_line(name), set(self._files())
        names = {file_name(DETACHED + commit[:12]) for commit in line} & files
        # Branxa keeps the saves of every detached commit together.
        mixed = self._read(file_name("HEAD"))
        ours = [each for each in mixed if each.commit and any(c.startswith(each.commit) for c in line)]
        return _in_order(ours + [entry for each in sorted(names) for entry in self._read(each)])

    def all_entries(self) -> list[Entry]:
        """Every branch's entries, oldest first. A damaged history is named in a warning."""
        entries: list[Entry] = []
        for name in self._files():
            try:
                entries += self._read(name)
            except Unreadable as error:
                current_call().warn(f"Skipped: {error}")
        return _in_order(entries)

    def problems(self) -> Iterator[KernelError]:
        if not self.has_history():
            return
        for store in self._all_stores():
            warnings = list(store.config().warnings)
            for name in store.files():
                try:
                    warnings += store.read(name).warnings
                except Unreadable as error:
                    yield error
            yield from (Unreadable(each, suggestion="Fix the file or remove it.") for each in warnings)

    def _append(self, branch: str, notes: Notes, handoff: Handoff | None = None) -> None:
        if (size := len(handoff.assignee + handoff.note if handoff else notes.text)) > MAX_SAVE_CHARACTERS:
            raise ValidationFailed(
                f"This save has {size:,} characters; the limit is {MAX_SAVE_CHARACTERS:,}.",
                suggestion="Put the detail in a file and name that file here.",
            )
        checkout, config = self.checkout(), self._config()
        snapshot = Snapshot()
        if config.capture_git:
            snapshot = checkout.snapshot(min(config.commit_count, MAX_COMMITS_SAVED))
        if (total := len(snapshot.changed)) > MAX_FILES_SAVED:
            current_call().warn(f"{total:,} files are changed; the first {MAX_FILES_SAVED:,} are recorded.")
            changed, staged = snapshot.changed[:MAX_FILES_SAVED], snapshot.staged[:MAX_FILES_SAVED]
            snapshot = Snapshot(changed, staged, snapshot.commits)
        entry = Entry(
            str(uuid.uuid4()), EPOCH, branch, checkout.top.name, self._author(), notes, snapshot, handoff
        )
        self._writable_store().append(entry)

    def _author(self) -> str:
        if subject := current_call().subject:
            return subject  # the holder of a token, who is not this machine's git user
        return self.checkout().user_name() or os.getenv("USER") or os.getenv("USERNAME") or "unknown"

    def _named(self, branch: str) -> str:
        checkout = self.checkout()
        if len(branch) > 1000 or not branch.isprintable():
            raise ValidationFailed(f"{branch[:100]!r} cannot be a branch's name.", field="branch")
        if not branch or (branch == "HEAD" and file_name("HEAD") not in self._files()):
            return checkout.head()
        return branch.removeprefix("refs/heads/")

    def _summary(self, name: str, up_to: str) -> BranchSummary | None:
        if not (entries := self.entries(name)):
            return None
        summary = summarise(name, entries)
        since = self.checkout().since(up_to, summary.save.commit, summary.save.at)
        # A parent's save may well be on a commit that its child never had.
        return replace(summary, since=since if name == up_to else replace(since, rewritten=False))

    def _writable_store(self) -> Store:
        """A linked worktree writes to the main checkout's store, which stays when the worktree is removed."""
        checkout = self.checkout()
        return self._all_stores()[0] if checkout.top == checkout.main else self._stores[checkout.main]

    def _all_stores(self) -> list[Store]:
        """The nearest first: `branxa init` makes one wherever it is run."""
        checkout = self.checkout()
        below = [each for each in (self._start, *self._start.parents) if checkout.top in each.parents]
        places = [*(each for each in below if (each / FOLDER).is_dir()), checkout.main]
        own = checkout.top / FOLDER
        if own.is_dir() and own.resolve() != (checkout.main / FOLDER).resolve():
            places.append(checkout.top)
        return [self._stores.setdefault(place, Store(place)) for place in places]

    def _files(self) -> list[str]:
        return sorted({name for store in self._all_stores() for name in store.files()})

    def _read(self, name: str) -> list[Entry]:
        histories = [store.read(name) for store in self._all_stores()]
        for warning in (each for history in histories for each in history.warnings):
            current_call().warn(warning)
        entries = [entry for history in histories for entry in history.entries]
        return [*map(self._without_hidden_files, entries)] if current_call().caller.scopes else entries

    def _without_hidden_files(self, entry: Entry) -> Entry:
        top, may_see, saved = self.checkout().top, current_call().may_see, entry.snapshot
        changed, staged = (
            tuple(p for p in paths if may_see(top / p)) for paths in (saved.changed, saved.staged)
        )
        return replace(entry, snapshot=Snapshot(changed, staged, saved.commits))

    def _config(self) -> Config:
        config = self._all_stores()[0].config()
        for warning in config.warnings:
            current_call().warn(warning)
        return config


def _working_folder(root: Path) -> Path:
    """Branxa uses the current folder. So does this pack, if that is in the project and not in a nested repository."""
    try:
        here = Path.cwd()
    except OSError:
        return root
    between = [each for each in (here, *here.parents) if root in each.parents]
    return here if between and not any(os.path.lexists(each / ".git") for each in between) else root


def _in_order(entries: list[Entry]) -> list[Entry]:
    # A shared store is checked out in each worktree, so the same entry can come from two folders.
    unique = {(entry.id, entry.at, entry.notes): entry for entry in entries}
    return sorted(unique.values(), key=lambda entry: entry.at)
