"""The ways in which work can fail. Anything else that is raised is a bug."""

from datetime import datetime


class LocumError(Exception):
    """The message names the cause; the hint says what to do next."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint


class BadInput(LocumError):
    """A file, argument or setting is wrong, and stays wrong until someone changes it."""


class Outage(LocumError):
    """Something needed could not be reached or run. The next round tries again."""


class Refusal(LocumError):
    """A rule said no.

    `provisional` marks a refusal that is about the project as it stands (a constraint, a broken suite) and
    not about the change, so it is looked at again once a person changes the project.
    """

    def __init__(self, clause: str, message: str, hint: str = "", *, provisional: bool = False) -> None:
        super().__init__(message, hint)
        self.clause = clause
        self.provisional = provisional


class NotYet(LocumError):
    """The work becomes possible at a known time."""

    def __init__(self, clause: str, message: str, until: datetime) -> None:
        super().__init__(message)
        self.clause = clause
        self.until = until
