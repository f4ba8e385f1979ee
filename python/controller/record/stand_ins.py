"""Words that stand in for what a replay may not know. playgate masks them wherever they are shown.

A stand-in begins with a mark of its source, such as a vault, and is the same in each stage of a replay.
"""

import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any

PATTERN = re.compile(r"standin([0-9a-f]{6})[0-9a-f]{10}", re.I)
# In a record, this stands for a value or a key that is withheld. `src/record/scrub.rs` has the same.
WITHHELD = "\0"
REFERENCE = re.compile(r"{{ *([A-Za-z_][\w.]*) *}}")


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:24]


def mark(source: str) -> str:
    return digest(source)[:6]


def word(source_mark: str, *identity: Any) -> str:
    return f"standin{source_mark}{digest(source_mark, *identity)[:10]}"


def marks(text: str) -> set[str]:
    return {found.lower() for found in PATTERN.findall(text)}


def masked(text: str) -> str:
    return PATTERN.sub("***", text)


def plain(value: Any) -> Any:
    """As JSON would give it back."""
    if isinstance(value, Mapping):
        return {str.__str__(str(key)): plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple | set):
        return [plain(part) for part in value]
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int | float) and abs(value) < 2**63:
        return int(value) if isinstance(value, int) else float(value)
    return value.decode(errors="replace") if isinstance(value, bytes) else str.__str__(str(value))


def shape(value: Any) -> Any:
    """Its keys, lengths, switches and empty values, and the variables that its templates name."""
    if isinstance(value, Mapping):
        return {str(key): shape(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [shape(part) for part in value]
    if value is None or isinstance(value, bool) or value == "":
        return value
    return WITHHELD + " ".join(REFERENCE.findall(str(value)))


def filled(value: Any, source_mark: str, *path: Any, with_references: bool = False) -> Any:
    """With a stand-in for all that is withheld."""
    if isinstance(value, dict | list):
        parts = {
            filled(key, source_mark, *path, key, "key"): filled(
                part, source_mark, *path, key, with_references=with_references
            )
            for key, part in (value.items() if isinstance(value, dict) else enumerate(value))
        }
        return parts if isinstance(value, dict) else list(parts.values())
    if not (isinstance(value, str) and value.startswith(WITHHELD)):
        return value
    # So that an edit of such a variable still reaches the task.
    names = REFERENCE.findall("".join(f"{{{{{name}}}}}" for name in value[1:].split())) * with_references
    return word(source_mark, *path) + "".join(f"{{{{ {name} | default('') }}}}" for name in names)
