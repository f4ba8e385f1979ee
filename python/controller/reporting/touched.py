"""Which files a task changes, for `gate.deny.paths`. None of this is published."""

import posixpath
from collections.abc import Iterator, Mapping
from typing import Any

PATH_KEYS = ("path", "dest", "destfile", "dest_file", "keyfile", "sysctl_file", "creates", "removes")
# Aliases of `path` in some modules, and anything else in others.
PATH_IF_ABSOLUTE = ("name", "file", "filename")
ARGUMENTS = {*PATH_KEYS, *PATH_IF_ABSOLUTE, "state", "recurse", "recursive", "remote_src"}
ONLY_READ = {"stat", "slurp", "find", "wait_for", "fetch", "include_vars", "include_tasks"}
# They write any number of files below `dest`, and name none.
FILL_A_FOLDER = {"unarchive", "synchronize", "git", "subversion", "hg", "bzr", "iso_extract"}


def describe(action: str, args: Mapping[str, Any], result: Mapping[str, Any]) -> dict[str, list[str]]:
    """Below `folders` anything may change. Those in `perhaps_folders` may be plain files."""
    if action in ONLY_READ:
        return {}
    named = _normal([*paths(args), *paths(result)])
    files, folders, perhaps = [*named], [], []
    for diff in _diffs(result):
        before = diff["before"] if isinstance(diff.get("before"), Mapping) else {}
        header = str(diff.get("before_header")).removesuffix(" (content)").removesuffix(" (file attributes)")
        files += [header] if header.startswith("/") else []
        if isinstance(content := before.get("path_content"), Mapping):
            files += [path for paths in content.values() for path in paths]
        elif before.get("state") == "directory" and args.get("state") == "absent":
            folders += named
    if action == "file" and args.get("state") == "absent" and not _diffs(result):
        perhaps += named
    if action in FILL_A_FOLDER or _is_set(args, "recurse") or _is_set(args, "recursive"):
        folders += _normal(paths({key: args.get(key) for key in ("path", "dest", "name")}))
    elif action == "copy" and _is_set(args, "remote_src"):
        source, dest = str(args.get("src")), str(args.get("dest"))
        inside = posixpath.join(dest, posixpath.basename(source))
        (folders if source.endswith("/") else perhaps).append(inside)
        files.append(inside)
    return {"files": _normal(files), "folders": _normal(folders), "perhaps_folders": _normal(perhaps)}


def paths(source: Mapping[str, Any]) -> Iterator[str]:
    for key in (*PATH_KEYS, *PATH_IF_ABSOLUTE):
        value = source.get(key)
        if isinstance(value, str) and value and (key in PATH_KEYS or value.startswith(("/", "~"))):
            yield str(value)


def _normal(paths: Any) -> list[str]:
    return sorted({posixpath.normpath(path).replace("//", "/") for path in paths})


def _diffs(result: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    raw = result.get("diff")
    return [diff for diff in (raw if isinstance(raw, list) else [raw]) if isinstance(diff, Mapping)]


def _is_set(args: Mapping[str, Any], key: str) -> bool:
    return str(args.get(key)).lower() in ("true", "yes", "on", "1")
