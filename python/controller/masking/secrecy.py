"""Whether a value is a secret, given its name and how much its source is suspected."""

import enum
import functools
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any


class Suspicion(enum.IntEnum):
    NONE = 0
    # The job's variables and the project's files: only what looks random.
    SLIGHT = 1
    # A command, an address, a host or a file from elsewhere: any single word that is no plain fact.
    SOME = 2
    # A part of a secret mapping: all that is no plain fact.
    MOST = 3
    # A secret store, `no_log`, a private file or a secret's name: all but public keys and paths.
    FULL = 4


_WORD = (
    r"pass(word|wd|phrase)|secret|token|credential|psk"
    r"|(api|private|access|secret|auth|master|encryption|signing|preshared)_?key"
)
SECRET_NAME = re.compile(rf"({_WORD}|(^|_|pg|db)pass|pwd?|(^|_)pin)(_?(key|hash|base))*s?(_?\d+)?$")
NEAR_A_SECRET = re.compile(rf"{_WORD}|(^|_)(pass|pwd?|salt)(_|$)|._keys?$")
# They only look like it: the shell's folder, switches, nginx's upstreams, and the account database.
NO_SECRET_NAME = re.compile(
    r"^(old)?pwd$|(^|_)(update_password|server_tokens|getent_passwd|(proxy|[a-z]+[cs]gi|scgi|grpc)_pass)$"
)
# Within a secret, they say whose it is and where it goes.
LABELS = {"name", "user", "username", "login", "owner", "group", "groups", "state", "type"}
LABELS |= {"host", "port", "region", "zone", "database", "description", "comment"}
# Where a task's result has what it has read.
OUTPUTS = ("stdout", "content", "json", "secret", "secrets", "data", "value")
STORE = re.compile(
    r"vault|secret|pass(word|bolt|age)|(last|kee|go)pass|keyring|bitwarden|ssm|credstash|conjur|cyberark"
    r"|doppler|infisical|akeyless|keeper|random_(string|words)|^(tss|dsv|sops|bws)$"
)

SWITCHES = {"yes", "no", "on", "off", "true", "false", "none", "null"}
PUBLIC_KEY = re.compile(r"(sk-)?(ssh|ecdsa)-[\w@.-]+ AAAA[\w+/=]+( .*)?|age1[0-9a-z]{58}")
PUBLIC_BLOCK = re.compile(r"-----BEGIN (CERTIFICATE|(\w+ )?PUBLIC KEY|DH PARAMETERS)")
PATH = re.compile(
    r"~?(/[a-z0-9_.@+-]+)+/?|/(etc|home|opt|root|srv|tmp|usr|var)/\S*|[\w./-]+\.(key|pem|crt|json|ya?ml)"
)
# Versions, dates, times, addresses, and the names of hosts, mailboxes and pages.
FACT = re.compile(
    r"\d{1,5}|v?\d+(\.\d+)+([-+~][\w.]{1,12})?(/\d+)?|\d{4}-\d\d-\d\d([T_][\d:.+Z-]+)?|[0-9a-f]*:[0-9a-f]*:[0-9a-f:/]*"
    r"|([\w.+-]+@)?([a-z0-9-]+\.)+[a-z]{2,12}(:\d+)?|\w+://[\w.:-]+(/[a-z0-9_./-]{0,40})?"
)
# Such as `eu-west-1`, `Europe/Berlin` and `en_US.UTF-8`.
WORDS = re.compile(
    r"(([A-Z]?[a-z]+|[A-Z]+)\d{0,2}|\d{1,4}[a-z]?)([-_./:,](([A-Z]?[a-z]+|[A-Z]+)\d{0,2}|\d{1,4}[a-z]?))*"
)
RANDOM_FROM = 8
MAX_DEPTH = 12


@functools.lru_cache(maxsize=8192)
def of_name(name: str) -> Suspicion:
    words = re.sub(r"[-. /]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)).lower()
    if NO_SECRET_NAME.search(words):
        return Suspicion.NONE
    if SECRET_NAME.search(words):
        return Suspicion.FULL
    return Suspicion.SLIGHT if NEAR_A_SECRET.search(words) and "pub" not in words else Suspicion.NONE


def of_terms(text: str) -> Suspicion:
    """For a path or a command, any word of which may say that it leads to a secret."""
    tells = any(of_name(word) == Suspicion.FULL or STORE.fullmatch(word) for word in re.split(r"\W+", text))
    return Suspicion.FULL if tells else Suspicion.NONE


def is_public_key(text: str) -> bool:
    lines = [line for line in map(str.strip, text.splitlines()) if line and not line.startswith("#")]
    return all(map(PUBLIC_KEY.fullmatch, lines)) or bool(PUBLIC_BLOCK.search(text) and "PRIVATE" not in text)


def is_secret(text: str, suspicion: Suspicion) -> bool:
    text = text.strip()
    if not suspicion or text.lower() in SWITCHES or PATH.fullmatch(text) or is_public_key(text):
        return False
    if suspicion == Suspicion.FULL:
        return True
    if FACT.fullmatch(text) or (len(text.split()) > 1 and suspicion < Suspicion.MOST):
        return False
    return suspicion >= Suspicion.SOME or (len(text) >= RANDOM_FROM and not WORDS.fullmatch(text))


def of_part(key: Any, whole: Suspicion) -> Suspicion:
    """A value inside a mapping, which may hold a port or a mode beside its secret."""
    inherited = Suspicion.NONE if key in LABELS else whole if key in OUTPUTS else min(whole, Suspicion.MOST)
    return max(of_name(str(key)), inherited)


def inside(value: Any, suspicion: Suspicion, depth: int = 0) -> Iterator[str]:
    """The secrets in a value that has been evaluated."""
    if depth > MAX_DEPTH or isinstance(value, bool):
        return
    if isinstance(value, dict):
        is_result = "changed" in value
        for key, part in value.items():
            of_result = suspicion if key in OUTPUTS else Suspicion.NONE
            yield from inside(part, of_result if is_result else of_part(key, suspicion), depth + 1)
    elif isinstance(value, list | tuple):
        for part in value:
            yield from inside(part, suspicion, depth + 1)
    elif suspicion and isinstance(value, bytes):
        yield from inside(value.decode(errors="replace"), suspicion, depth)
    elif suspicion and isinstance(value, str | int):
        if is_secret(text := str(value), suspicion):
            yield text
        elif text.startswith("{"):
            yield from inside(_data(text), suspicion, depth + 1)


def _data(text: str) -> Mapping[str, Any] | None:
    try:
        return dict(json.loads(text))
    except (ValueError, RecursionError):
        return None
