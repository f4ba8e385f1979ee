"""What a task would make, what another lacks, and the link between the two."""

import dataclasses

FILE, FOLDER, USER, GROUP, PACKAGE, REPOSITORY = "file", "folder", "user", "group", "package", "repository"
# A folder or link below which anything may come, and a path that is removed.
TREE, GONE = "tree", "gone"
# A path beside which a copy may come, under a longer name.
STEM = "stem"
# A service that would be started, and the text of a command whose effect nobody knows.
DAEMON, SCRIPT = "daemon", "script"
# The packages that apt or dnf says that it would install, each with its version.
DEBS, RPMS = "debs", "rpms"
# These, too, can be lacked.
PATH, SERVICE, PROGRAM = "path", "service", "program"
# A Python library, by all that the module says of it.
LIBRARY = "library"


@dataclasses.dataclass(frozen=True)
class Cause:
    task: str
    # The two tasks do not name the same thing.
    likely: bool = False
    # The whole reason, where it is no earlier task.
    why: str | None = None


@dataclasses.dataclass(frozen=True)
class Thing:
    kind: str
    name: str
    task: str = ""
    likely: bool = False
    # The role of that task.
    role: str = ""
    # The view in which a rehearsal has made it.
    view: str = ""


@dataclasses.dataclass(frozen=True)
class Lack:
    kind: str
    name: str = ""
