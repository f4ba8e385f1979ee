"""Where Ansible looks for the callback."""

from playgate.controller.callback import CallbackModule

__all__ = ["CallbackModule"]
