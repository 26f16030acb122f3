"""Compare the import edges in graph.json with what each language's own tools find.

    python compare_imports.py python DIR PACKAGE     DIR holds the package. Needs grimp.
    python compare_imports.py typescript DIR [TSCONFIG]   Needs node, with typescript on NODE_PATH.
    python compare_imports.py go DIR                 Needs go.
    python compare_imports.py rust DIR               Needs rust-analyzer and cargo.
    python compare_imports.py java DIR               Needs a JDK, 17 or later.

It writes DIR/.ai-notes, so give it a copy. It exits with 1 if recall or precision is under 98%.
"""

import json
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from kernel.testing import run_cli

HERE = Path(__file__).parent
TARGET = 0.98


def output(*command, cwd):
    return subprocess.run([*map(str, command)], cwd=cwd, stdout=subprocess.PIPE, text=True, check=True).stdout


def ours(root):
    with tempfile.TemporaryDirectory() as home:
        run_cli("notes", "generate", "--root", root, cwd=root, home=Path(home)).check_returncode()
    graph = json.loads((root / ".ai-notes/graph.json").read_text("utf-8"))
    return {(edge["from"], edge["to"]) for edge in graph["edges"]}


def among(files, edges):
    """A toolchain speaks only of the files in its build, so the comparison is over those."""
    return {
        (first, second) for first, second in edges if first in files and second in files and first != second
    }


def python(root, found, package):
    import grimp

    sys.path.insert(0, str(root))
    graph = grimp.build_graph(package, cache_dir=None)
    stems = {module: module.replace(".", "/") for module in graph.modules}
    file = {
        m: f"{s}/__init__.py" if (root / s / "__init__.py").exists() else f"{s}.py" for m, s in stems.items()
    }
    edges = {
        (file[m], file[each]) for m in graph.modules for each in graph.find_modules_directly_imported_by(m)
    }
    return set(file.values()), edges, found


def typescript(root, found, tsconfig="tsconfig.json"):
    told = json.loads(output("node", HERE / "tsc_imports.cjs", root, tsconfig, cwd=root))
    return set(told["files"]), set(map(tuple, told["edges"])), found


def go(root, found):
    """`go list` gives a package's imports, not a file's, so an edge here goes from a package to a file."""
    listed = output("go", "list", "-e", "-json", "./...", cwd=root)
    packages = {each["ImportPath"]: each for each in json.loads("[" + listed.replace("}\n{", "},{") + "]")}

    def files(package, *kinds):
        folder = Path(package["Dir"]).resolve().relative_to(root)
        return [(folder / name).as_posix() for kind in kinds for name in package.get(kind, ())]

    owner, edges = {}, set()
    for name, package in packages.items():
        for group, sources in (
            ("", ("GoFiles", "CgoFiles")),
            ("Test", ("TestGoFiles",)),
            ("XTest", ("XTestGoFiles",)),
        ):
            owner |= dict.fromkeys(files(package, *sources), f"{name} {group}")
            imported = (packages[each] for each in package.get(f"{group}Imports", ()) if each in packages)
            edges |= {
                (f"{name} {group}", file) for each in imported for file in files(each, "GoFiles", "CgoFiles")
            }
    return {*owner, *owner.values()}, edges, {(owner.get(first), second) for first, second in found}


def java(root, found):
    lines = output("java", HERE / "JavacImports.java", root, cwd=root).splitlines()
    edges = {tuple(line.split("\t")) for line in lines}
    return {first for first, _ in edges}, edges, found


def rust(root, found):
    """An edge is a `mod`, or the last module that a path names, as rust-analyzer resolves it."""
    rows = [json.loads(line) for line in output("rust-analyzer", "lsif", ".", cwd=root).splitlines()]
    uris = {
        row["id"]: row["uri"].removeprefix(f"{root.as_uri()}/") for row in rows if row["label"] == "document"
    }
    ranges = {row["id"]: row for row in rows if row["label"] == "range"}
    step = {(row["label"], row["outV"]): row["inV"] for row in rows if "inV" in row}
    homes = {
        row["outV"]: uris[row["document"]] for row in rows if row["label"] == "item" and "property" not in row
    }
    hovers = {row["id"]: row["result"]["contents"]["value"] for row in rows if row["label"] == "hoverResult"}
    edges, files = set(), set()
    for row in (row for row in rows if row["label"] == "contains" and ":" not in uris.get(row["outV"], ":")):
        path, modules = uris[row["outV"]], defaultdict(dict)
        files.add(path)
        lines = (root / path).read_text("utf-8").split("\n")
        for each in row["inVs"]:
            symbol, start, end = step.get(("next", each)), ranges[each]["start"], ranges[each]["end"]
            hover = hovers.get(step.get(("textDocument/hover", symbol)), "").partition("---")[0]
            if (
                re.search(r"^(?:pub\S* )?(?:mod|extern crate) ", hover, re.MULTILINE)
                and start["line"] == end["line"]
            ):
                home = homes.get(step.get(("textDocument/definition", symbol)))
                modules[start["line"]][start["character"]] = end["character"], home
        edges |= {(path, home) for home in last_modules(lines, modules)}
    return files, edges, found


def last_modules(lines, modules):
    """The modules after which a path goes on to an item, or ends."""
    names = [(n, m.start(), m[0]) for n, line in enumerate(lines) for m in re.finditer(r"\w+|::|\S", line)]
    for place, (n, column, _) in enumerate(names):
        in_visibility = [each[2] for each in names[max(place - 2, 0) : place]] == ["pub", "("]
        if column not in modules[n] or lines[n].lstrip().startswith("//") or in_visibility:
            continue
        following, depth = [], 0
        if [each[2] for each in names[place + 1 : place + 3]] == ["::", "{"]:
            for before, name in zip(names[place + 2 :], names[place + 3 :], strict=False):
                depth += (before[2] == "{") - (before[2] == "}")
                if not depth:
                    break
                if depth == 1 and before[2] in "{," and name[2] != "}":
                    following.append(name)
        elif names[place + 1][2] == "::":
            following = [names[place + 2]]
        if not following or any(c not in modules[row] or word == "self" for row, c, word in following):
            yield modules[n][column][1]


def main(language, folder, *rest):
    root = Path(folder).resolve()
    oracle = {each.__name__: each for each in (python, typescript, go, rust, java)}[language]
    files, truth, found = oracle(root, ours(root), *rest)
    truth, found = among(files, truth), among(files, found)
    recall, precision = len(truth & found) / len(truth), len(truth & found) / max(len(found), 1)
    for label, edges in (("missed", truth - found), ("extra", found - truth)):
        for first, second in sorted(edges)[:15]:
            print(f"{label}: {first} -> {second}", file=sys.stderr)
    count = sum((root / each).is_file() for each in files)
    print(f"| {root.name} | {count:,} | {len(truth):,} | {recall:.2%} | {precision:.2%} |")
    return min(recall, precision) < TARGET


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 2 else __doc__)
