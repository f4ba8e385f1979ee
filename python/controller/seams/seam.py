"""The one way in which playgate changes a function of Ansible's.

A `Seam` is such a function, wrapped once. A `Patch` is a feature, with a handler at each seam that it
needs. A handler's first argument is the function that goes on to the next, and in the end to Ansible.
"""

import functools
import os
import pkgutil
import re
import types
from collections.abc import Callable
from typing import Any, ClassVar, NoReturn, TypeVar

from .. import channel

Function = Callable[..., Any]
Handler = TypeVar("Handler", bound=Function)
Around = Callable[[Function], Function]
# An adapter takes Ansible's original and `around`, which wraps a function in the handlers.
# It returns the replacement.
Adapter = Callable[[Any, Around], Any]

MASKING, HOST_KEYS, REACH, FIDELITY, TUNING = "masking", "host keys", "reach", "fidelity", "tuning"
ABSENT: Any = object()


def as_it_is(stock: Function, around: Around) -> Function:
    return around(stock)


class Seam:
    every: ClassVar[list["Seam"]] = []

    def __init__(
        self,
        target: str,
        adapter: Adapter = as_it_is,
        needs: tuple["Seam", ...] = (),
        is_optional: bool = False,
    ) -> None:
        """`target` is written as `module:Class.name`. An optional one need not be there."""
        self.target, self.adapter, self.needs, self.is_optional = target, adapter, needs, is_optional
        self.owner_name, self.name = re.split(r"[:.](?=\w+$)", target)
        # Each patch that uses it, with no handler if it only needs another seam that rests on this one.
        self.users: list[tuple[Patch, Function | None]] = []
        # The innermost comes first.
        self.handlers: list[Function] = []
        # The late seams of the objects that this one makes.
        self.late: list[LateSeam] = []
        self._own: Any = None
        Seam.every.append(self)

    def with_needs(self) -> list["Seam"]:
        return [*(one for needed in self.needs for one in needed.with_needs()), self]

    def check(self) -> None:
        """Raises if Ansible has no such function."""
        if not self.is_optional:
            pkgutil.resolve_name(self.target)

    def around(self, function: Function) -> Function:
        for handler in self.handlers:
            function = functools.partial(handler, function)
        return function

    def set_users(self, users: list[tuple["Patch", Function | None]]) -> None:
        self.users = sorted(users, key=lambda user: -user[0].rank)
        self.handlers = [handler for _, handler in self.users if handler]
        self.refresh()

    def replacement(self, stock: Any) -> Any:
        new = self.adapter(stock, self.around)
        # Unlike a function, a partial would not bind to an instance.
        if isinstance(new, functools.partial):
            return functools.wraps(stock)(lambda *args, **kwargs: new(*args, **kwargs))
        return new

    def refresh(self) -> None:
        """Gives Ansible its own back, and wraps that anew if any patch still uses it."""
        if self._own:
            owner, own = self._own
            delattr(owner, self.name) if own is ABSENT else setattr(owner, self.name, own)
            self._own = None
        if self.users:
            self.check()
            owner = pkgutil.resolve_name(self.owner_name)
            if self.is_optional and self.adapter is as_it_is and not hasattr(owner, self.name):
                return
            own, new = vars(owner).get(self.name, ABSENT), self.replacement(getattr(owner, self.name, None))
            setattr(owner, self.name, staticmethod(new) if isinstance(own, staticmethod) else new)
            self._own = owner, own


class LateSeam(Seam):
    """Wrapped on each object that `maker` makes, since plugins load late and may be the project's own.

    `find` says what to wrap for that object: itself, nothing, or a class or module that it has loaded.
    """

    def __init__(
        self,
        target: str,
        maker: Seam,
        adapter: Adapter = as_it_is,
        find: Callable[[Any], Any] = lambda made: made,
        is_optional: bool = False,
    ) -> None:
        super().__init__(target, adapter, (maker,), is_optional)
        self.find = find
        maker.late.append(self)

    def refresh(self) -> None:
        pass

    def attach(self, made: Any) -> None:
        owner, name = self.find(made), self.name
        if not hasattr(owner, name) or getattr(getattr(owner, name), "playgate_seam", None) is self:
            return
        if isinstance(owner, type | types.ModuleType) or name in vars(owner):
            new = self.replacement(getattr(owner, name))
        else:
            # Looked up at each call, since Mitogen changes the class of an action that it has made.
            method = self.adapter(lambda own, /, *a, **k: getattr(type(own), name)(own, *a, **k), self.around)
            new = functools.partial(method, owner)
        new.playgate_seam = self
        setattr(owner, name, new)


def attach_to(made: Any, maker: Seam) -> None:
    for seam in maker.late:
        if seam.users:
            seam.attach(made)


def constructor(base: str, needs: tuple[Seam, ...] = ()) -> Seam:
    """The maker of every object of that class, or of one below it."""

    def making(stock: Function, _: Any) -> Function:
        def create(made: Any, *args: Any, **kwargs: Any) -> None:
            stock(made, *args, **kwargs)
            attach_to(made, seam)

        return create

    seam = Seam(f"{base}.__init__", making, needs)
    return seam


def module_with(module: types.ModuleType, **replaced: Any) -> Any:
    """A stand-in, for a module of the standard library that only one of Ansible's is to see changed."""
    return types.SimpleNamespace(**{**vars(module), **replaced})


class Patch:
    def __init__(self, name: str, role: str, purpose: str, wanted: Callable[[], Any] = lambda: True) -> None:
        self.name, self.role, self.purpose, self.wanted = name, role, purpose, wanted
        self.handlers: list[tuple[Seam, Function]] = []
        # Seams that must be wrapped, though it has no handler there.
        self.needs: tuple[Seam, ...] = ()
        self.setup: Callable[[], None] | None = None
        self.proof: Callable[[], None] | None = None
        # Its place in the registry. The handler of a lower rank comes first.
        self.rank = 0
        self.has_fired = False

    @property
    def is_guard(self) -> bool:
        return self.role in (MASKING, HOST_KEYS, REACH)

    @property
    def seams(self) -> list[Seam]:
        own = [*(seam for seam, _ in self.handlers), *self.needs]
        return list(dict.fromkeys(one for seam in own for one in seam.with_needs()))

    @property
    def is_installed(self) -> bool:
        return any(user is self for user, _ in self.handlers[0][0].users)

    def around(self, *seams: Seam) -> Callable[[Handler], Handler]:
        def declare(handler: Handler) -> Handler:
            self.handlers += [(seam, handler) for seam in seams]
            return handler

        return declare

    def sets_up(self, setup: Callable[[], None]) -> None:
        """Registers work to do once the proof has passed."""
        self.setup = setup

    def proves(self, proof: Callable[[], None]) -> None:
        """`proof` puts Ansible to use, and raises if the patch shows no effect."""
        self.proof = proof

    def install(self) -> None:
        for seam in self.seams:
            handlers: list[Function | None] = [handler for own, handler in self.handlers if own is seam]
            seam.set_users([*seam.users, *((self, handler) for handler in handlers or [None])])

    def remove(self) -> None:
        for seam in self.seams:
            seam.set_users([user for user in seam.users if user[0] is not self])

    def require(self) -> None:
        """For a point that Ansible can only have come to through this guard."""
        if not self.has_fired:
            self.stop("Ansible went on without calling it")

    def stop(self, cause: str) -> NoReturn:
        """Not an exception, which Ansible would catch and call a warning."""
        channel.emit("broken_guard", name=self.name, cause=cause)
        os._exit(1)


def expect(effect: Any, fault: str) -> None:
    """For a proof."""
    if not effect:
        raise LookupError(fault)
