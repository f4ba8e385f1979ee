"""Spares the tests' Pythons work that is the same in every test, and that no result depends on."""

import builtins
import gc
import marshal
import os
import zipimport
from importlib.machinery import SourceFileLoader
from importlib.util import source_hash

FOLDER = os.environ.get("TEST_COMPILED", "/run/host/compiled")
from_a_zip, from_a_file = zipimport._compile_source, SourceFileLoader.source_to_code


def cached(source, make):
    path = f"{FOLDER}/compiled-{os.getuid()}-{source_hash(source).hex()}"
    if not os.path.exists(path):
        # Each host has process ids of its own.
        with open(f"{path}.{os.urandom(8).hex()}", "wb") as draft:
            marshal.dump(make(), draft)
        os.rename(draft.name, path)
    with open(path, "rb") as kept:
        return marshal.loads(kept.read())


def source_to_code(loader, source, path, **options):
    """playgate writes its Python to a new folder for each run."""
    name = path.partition("/python/playgate/")[2]
    if not name:
        return from_a_file(loader, source, path, **options)
    return cached(name.encode() + source, lambda: from_a_file(loader, source, path))


def for_a_resident(source, filename, mode, *args, **options):
    if (
        isinstance(source, bytes)
        and str(filename).startswith("ansible/")
        and options == {"dont_inherit": True}
    ):
        return cached(
            filename.encode() + source, lambda: from_bytes(source, filename, mode, *args, **options)
        )
    return from_bytes(source, filename, mode, *args, **options)


from_bytes, builtins.compile = builtins.compile, for_a_resident
# Compiling what is in its zip file is half of a module's time.
zipimport._compile_source = lambda name, source: cached(source, lambda: from_a_zip(name, source))
SourceFileLoader.source_to_code = source_to_code
# An import makes many objects and no garbage.
gc.set_threshold(200_000)
