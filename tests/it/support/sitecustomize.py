"""Lets a test's host keep what it compiles from a module's zip file, which is half of a module's time."""

import marshal
import os
import zipimport
from importlib.util import source_hash

compile_source = zipimport._compile_source
FOLDER = os.environ.get("TEST_COMPILED", "/run/host/compiled")


def cached(name, source):
    path = f"{FOLDER}/compiled-{os.getuid()}-{source_hash(source).hex()}"
    if not os.path.exists(path):
        with open(f"{path}.{os.getpid()}", "wb") as draft:
            marshal.dump(compile_source(name, source), draft)
        os.rename(draft.name, path)
    with open(path, "rb") as kept:
        return marshal.loads(kept.read())


zipimport._compile_source = cached
