"""Turns one connection into the view. While it is so, no command of the task's can reach the host."""

import contextlib
import shlex
from collections.abc import Iterator
from typing import Any

from ansible.errors import AnsibleError

from .views import View

CHUNK_BYTES = 3 << 20


class Route:
    def __init__(self, view: View) -> None:
        self.view, self.online = view, False
        # How closely the view is to watch the commands, and for how long.
        self.watch: dict[str, Any] = {}
        self._user: str | None = None
        self._become: Any = None

    @contextlib.contextmanager
    def taken_by(self, connection: Any) -> Iterator[None]:
        replaced = [(connection, name) for name in ("exec_command", "put_file", "fetch_file")]
        replaced += [(connection.become, "build_become_command")] if connection.become else []
        stock = [(owner, name, getattr(owner, name)) for owner, name in replaced]
        for owner, name in replaced:
            setattr(owner, name, getattr(self, name))
        self._become = connection.become
        try:
            yield
        finally:
            for owner, name, function in stock:
                setattr(owner, name, function)

    def build_become_command(self, command: str, shell: Any) -> str:
        """The view's keeper is root, and starts the command as that user itself."""
        self._user = str(self._become.get_option("become_user") or "root")
        return command

    def exec_command(
        self, cmd: str, in_data: bytes | None = None, sudoable: bool = True
    ) -> tuple[int, bytes, bytes]:
        user, self._user = self._user, None
        data = in_data.encode() if isinstance(in_data, str) else in_data or b""
        return self.view.run(cmd, data, user=user, online=self.online, **self.watch)

    def put_file(self, in_path: str, out_path: str) -> None:
        with open(in_path, "rb") as source:
            redirect = ">"
            while (chunk := source.read(CHUNK_BYTES)) or redirect == ">":
                code, _, error = self.view.run(f"cat {redirect}{shlex.quote(str(out_path))}", chunk)
                if code:
                    raise AnsibleError(
                        f"failed to transfer file to {out_path}: {error.decode(errors='replace')}"
                    )
                redirect = ">>"

    def fetch_file(self, in_path: str, out_path: str) -> None:
        raise AnsibleError("A rehearsal fetches no file from its view.")
