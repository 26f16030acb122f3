"""`kernel new-pack`: a pack to start from."""

import re
import shlex
from pathlib import Path

import click

from kernel.cli.options import installed_packs
from kernel.errors import Conflict, ValidationFailed
from kernel.kit.files import storage_errors, templates_dir
from kernel.settings.sources import OWN_TABLES


@click.command("new-pack")
@click.argument("name")
@click.option("--dir", "target", type=click.Path(path_type=Path), help="Where to make it. Default: ./NAME.")
@click.pass_context
def command(context: click.Context, name: str, target: Path | None) -> None:
    """Make a folder with a working pack: a tool, a prompt, a resource, a setting and tests."""
    if not re.fullmatch(r"[a-z][a-z0-9]*([-_][a-z0-9]+)*", name) or len(name) > 24:
        raise ValidationFailed(
            f"A pack cannot be named {name!r}.",
            suggestion="Use at most 24 lower-case letters, digits and dashes, beginning with a letter.",
            field="name",
            value=name,
        )
    if name in OWN_TABLES:
        raise Conflict(
            f"[{name}] in kernel.toml is the kernel's own table.", suggestion="Choose another name."
        )
    target, snake, dashed = target or Path(name), name.replace("-", "_"), name.replace("_", "-")
    packs = installed_packs(context).all.values()
    if taken := [
        p for p in packs if p.name == dashed or getattr(p.plugin, "__name__", "") == f"kernel_{snake}"
    ]:
        raise Conflict(f"The installed pack {taken[0].name} uses that name.", suggestion="Choose another.")
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise Conflict(f"{target} already exists.", suggestion="Choose another name, or another --dir.")

    def fill(text: str) -> str:
        return (
            text.replace("__pack__", snake)
            .replace("__PACK__", snake.upper())
            .replace("__pack-name__", dashed)
        )

    source = templates_dir() / "pack"
    for template in sorted(source.rglob("*.tmpl")):
        path = target / fill(template.relative_to(source).as_posix()).removesuffix(".tmpl")
        with storage_errors(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(fill(template.read_text("utf-8")), "utf-8")
    folder = shlex.quote(str(target if target.is_absolute() else f"./{target}"))
    click.echo(
        f"Made {target}. Next:\n  pip install -e {folder} pytest\n  pytest {folder}\n  kernel call {snake}_list"
    )
