"""The public parts of Ansible's objects that playgate uses. Ansible itself ships no types."""

from collections.abc import Mapping
from typing import Any, Protocol

Variables = Mapping[str, Any]
Result = dict[str, Any]
# The exit code and both outputs of a command.
Output = tuple[int, bytes, bytes]


class Task(Protocol):
    """A keyword holds what was written until Ansible has evaluated the task, so most can be of any type."""

    action: str
    resolved_action: str | None
    name: str | None
    args: dict[str, Any]
    collections: list[str] | None
    tags: list[Any]
    when: list[Any]
    changed_when: Any
    failed_when: Any
    until: Any
    retries: Any
    environment: Any
    register: Any
    notify: Any
    loop: Any
    loop_with: str | None
    loop_control: Any
    check_mode: Any
    diff: Any
    no_log: Any
    async_val: Any
    poll: Any
    timeout: Any
    throttle: Any
    run_once: Any
    connection: Any
    delegate_to: Any
    delegate_facts: Any
    become: Any
    become_method: Any
    become_exe: Any
    become_flags: Any
    ignore_errors: Any
    ignore_unreachable: Any

    def get_name(self) -> str: ...
    def get_path(self) -> str: ...
    def get_play(self) -> Any: ...
    def get_search_path(self) -> list[str]: ...


class Become(Protocol):
    name: str
    # What the command prints once it has become the other user.
    success: str

    def get_option(self, name: str) -> Any: ...
    def get_options(self) -> dict[str, Any]: ...
    def expect_prompt(self) -> bool: ...
    def check_password_prompt(self, output: bytes) -> bool: ...
