"""The real embedding model, and entries to find with it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from pyrite_support import ids

from kernel.testing import open_host

NOTES = {
    "garage": ("Garage log", "The mechanic replaced the brake pads and changed the engine oil of the sedan."),
    "tyres": ("Winter prep", "Fit snow tyres on the van, and have the brakes and the engine checked."),
    "bread": ("Sunday loaf", "Knead the dough, let the yeast rise overnight and bake it in a hot oven."),
    "vet": ("Tuesday visit", "The kitten had its vaccination, and the puppy was treated for fleas."),
    "budget": ("Quarter plan", "Revenue fell, so we cut spending and postponed the hiring of staff."),
}
FILLER = "".join(
    f"## Week {n}\n\n{f'The committee met and approved minute {n}. ' * 12}\n\n" for n in range(8)
)
ASTRONOMY = "## Outing\n\n" + "Through the telescope we watched Saturn's rings and a distant galaxy. " * 7
_FETCH = """
from kernel_pyrite.search.semantic.download import download, on_disk
from kernel_pyrite.settings import Settings
name = Settings().embedding_model
print((on_disk(name, chosen=False) or download(name)).tokenizer.parent)
"""


@pytest.fixture(scope="session")
def model():
    """The default model's folder, in the developer's own cache. It is downloaded if it is not there."""
    pytest.importorskip("onnxruntime")
    env = {
        name: value for name, value in os.environ.items() if name not in ("HF_HUB_OFFLINE", "HF_HUB_CACHE")
    }
    env |= {f"HF_HUB_{n}": value for n in ("OFFLINE", "CACHE") if (value := env.get(f"TESTS_HUB_{n}"))}
    done = subprocess.run(
        [sys.executable, "-c", _FETCH], env=env, capture_output=True, text=True, check=False
    )
    if "could not be downloaded" in done.stderr or "HF_HUB_OFFLINE is set" in done.stderr:
        pytest.skip(done.stderr.splitlines()[-1])
    assert done.returncode == 0, done.stderr
    return Path(done.stdout.strip())


def hosted(project, model, kbs=(), **options):
    settings = {"embedding_model": str(model), "kbs": [str(kb) for kb in kbs or [project.kb]]}
    return open_host(
        "pyrite-kb", root=project.root, home=project.home, settings={"pyrite-kb": settings}, **options
    )


def embed(session):
    return session.run(lambda library: library.read() and library.semantic.embed_all())["embedded_passages"]


def search(session, query, **arguments):
    return session.call("kb_search", query=query, **arguments)


def best(session, query, **arguments):
    return ids(search(session, query, **arguments), "results")


def fill(project):
    for name, (title, body) in NOTES.items():
        project.note(name, body, title=title, tags=f"[{name}]")
    project.note(
        "minutes", f"{FILLER}{ASTRONOMY}\n\n## Close\n\n{'Adjourned. ' * 50}Ticket zq-4471.", title="Minutes"
    )
