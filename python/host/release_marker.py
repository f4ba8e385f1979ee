"""Reads and updates a release marker. It runs on the host; `model/release.rs` describes the file."""

import errno
import io
import json
import os
import tempfile
from typing import Any

from ansible.module_utils.basic import AnsibleModule

FORMAT = 1
HISTORY = 10
MAX_BYTES = 64 * 1024


def identity(entry: Any) -> Any:
    return entry and (entry.get("bundle") or entry.get("commit") or entry.get("version"))


def begin(marker: dict[str, Any], release: dict[str, Any]) -> None:
    marker["unfinished"] = release


def finish(marker: dict[str, Any], release: dict[str, Any]) -> None:
    marker["unfinished"] = None
    known = [entry for entry in [marker["current"]] + marker["history"] if entry]
    identities = [identity(entry) for entry in known]
    if identities[:1] == [identity(release)]:
        return
    # A rollback forgets what it undid, so that a second one goes further back and not forth again.
    if release["rollback"]:
        undone = identities.index(identity(release)) + 1 if identity(release) in identities else 1
        known = known[undone:]
    marker["current"], marker["history"] = release, known[:HISTORY]


def revert(marker: dict[str, Any], release: dict[str, Any]) -> None:
    marker["unfinished"] = None
    if marker["current"] and marker["current"].get("run") == release["run"]:
        marker["current"] = marker["history"].pop(0) if marker["history"] else None


def read(path: str) -> str | None:
    try:
        with io.open(path, encoding="utf-8-sig", errors="replace") as source:
            return source.read(MAX_BYTES)
    except EnvironmentError as error:
        if error.errno != errno.ENOENT:
            raise
        return None


def parse(path: str, text: str | None) -> dict[str, Any]:
    fresh: dict[str, Any] = {"format": FORMAT, "current": None, "unfinished": None, "history": []}
    try:
        marker = dict(fresh, **json.loads("{}" if text is None else text))
        if marker["format"] > FORMAT:
            raise OSError("it has format " + str(marker["format"]) + ", which is that of a later playgate")
        for entry in [marker["current"]] + marker["history"]:
            identity(entry)
        return marker
    except (ValueError, TypeError, AttributeError):
        os.rename(path, path + ".unreadable")
        return fresh


def write(path: str, marker: dict[str, Any]) -> None:
    os.umask(0o022)
    if not os.path.isdir(os.path.dirname(path)):
        os.makedirs(os.path.dirname(path))
    with tempfile.NamedTemporaryFile("w", dir=os.path.dirname(path), delete=False) as draft:
        json.dump(marker, draft, indent=1)
        draft.write("\n")
    os.chmod(draft.name, 0o644)
    os.rename(draft.name, path)


def main() -> None:
    arguments = {"dir": {"type": "path"}, "name": {}, "verb": {}, "release": {"type": "dict"}}
    module = AnsibleModule(arguments, supports_check_mode=True)
    given = module.params
    path = os.path.abspath(os.path.join(given["dir"], given["name"] + ".json"))
    try:
        text = read(path)
        if given["verb"] == "read" or module.check_mode:
            module.exit_json(playgate_marker=text)
        marker = parse(path, text)
        {"begin": begin, "finish": finish, "revert": revert}[given["verb"]](marker, given["release"])
        write(path, marker)
    except EnvironmentError as cause:
        module.fail_json(msg=path + ": " + str(cause.strerror or cause))
    module.exit_json()


if __name__ == "__main__":
    main()
