"""How many of the definitions that Universal Ctags finds in a folder of clones are found here too."""

import json
import re
import shutil
import subprocess
from collections import Counter, defaultdict

from driving import print_table

from kernel_notes.source.languages import Languages
from kernel_notes.source.syntax.extract import read_facts
from kernel_notes.source.tree import Tree, read_source

NEAR = 3
"""Ctags gives the line where some declarations start, and we give the line of the name."""
OTHER_KINDS = {
    "C": {"header"},
    "C#": {"typedef"},
    "C++": {"header"},
    "Go": {"package", "packageName", "anonMember", "unknown"},
    "Java": {"package"},
    "Kotlin": {"package"},
    "PHP": {"alias"},
    "Python": {"namespace", "module", "unknown"},
    "Ruby": {"library"},
    "Rust": {"implementation"},
}
"""The kinds that name something defined elsewhere: imports, packages, embedded fields and `impl` blocks."""


def run(scratch, options):
    if not (options.clones and shutil.which("ctags")):
        print("\ncompare_definitions needs --clones, and Universal Ctags on the PATH.")
        return
    counts, names = defaultdict(Counter), defaultdict(Counter)
    for root in sorted(each for each in options.clones.iterdir() if each.is_dir()):
        for language, tag, found in compared(root.resolve()):
            counts[language].update({"tags": 1, "tags found": found})
            if is_definition(tag):
                counts[language].update({"definitions": 1, "definitions found": found})
                names[language][root.name] += 1
    rows = [
        [language, _largest(names[language]), *_share(each, "definitions"), *_share(each, "tags")]
        for language, each in sorted(counts.items())
    ]
    header = ["Language", "Mostly from", "Definitions", "Found", "All tags", "Found"]
    print_table("Definitions, against Universal Ctags", header, rows)


def is_definition(tag):
    """Whether a tag is no local variable, lambda, import or key of an object, judged without our parser."""
    kind, line = tag["kind"], tag["text"]
    if kind in OTHER_KINDS.get(tag["language"], ()):
        return False
    if (tag["language"], kind) == ("Kotlin", "method"):  # so are lambdas, their parameters and loop variables
        return tag["name"] != "<lambda>" and bool(re.search(rf"\bfun\b.*{re.escape(tag['name'])}`?\(", line))
    if kind in ("variable", "constant") and tag.get("scopeKind") in ("function", "method"):
        return False
    if tag["language"] not in ("JavaScript", "TypeScript"):
        return True
    if kind in ("variable", "constant"):
        return not line[:1].isspace() and "require(" not in line
    is_object = kind in ("property", "field") or (kind == "class" and not re.search("class|function", line))
    return tag["language"] == "TypeScript" or not is_object


def compared(root):
    """Each of Ctags' tags, with its language and whether we have that name on that line."""
    languages = Languages()
    tree = Tree(root, languages.suffixes)
    for path, theirs in _tags(root, sorted(filter(tree.is_source, tree.files))).items():
        text, ours = read_source(root, path)[0], defaultdict(list)
        lines = text.split("\n")
        for symbol in read_facts(languages[path], text)[1]:
            ours[_bare(symbol.name)].append(symbol)
        for tag in theirs:
            alike = ours[_bare(tag["name"])]
            found = any(each.start - NEAR <= tag["line"] <= each.line + NEAR for each in alike)
            yield languages[path].name, tag | {"text": "".join(lines[tag["line"] - 1 : tag["line"]])}, found


def _tags(root, paths):
    command = ["ctags", "--options=NONE", "--quiet", "--output-format=json", "--fields=+nl", "--sort=no"]
    command += ["--extras=-{anonymous}{subparser}", "-L", "-", "-f", "-"]
    done = subprocess.run(command, input="\n".join(paths).encode(), cwd=root, capture_output=True, check=True)
    tags = defaultdict(list)
    for tag in map(json.loads, done.stdout.decode(errors="replace").splitlines()):
        if tag["_type"] == "tag":
            tags[tag["path"]].append(tag)
    return tags


def _bare(name):
    """The two spell `operator ==`, Ruby's `name=` and `#private` differently."""
    return name.replace(" ", "").strip("#=`")


def _largest(counts):
    return ", ".join(name for name, count in counts.most_common(3) if count * 20 > counts.total())


def _share(counts, group):
    total = counts[group]
    return f"{total:,}", f"{counts[f'{group} found'] / total:.1%}" if total else ""
