"""What every step works with."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime

from locum.rules.mandate import Mandate, Project
from locum.system.checkout import Checkout, checked_out
from locum.system.git import Git
from locum.system.sandbox import Sandbox


@dataclass(frozen=True)
class Workshop:
    """`git` is a bare repository of Locum's own; `mandate` comes from the default branch, never from a change."""

    git: Git
    mandate: Mandate
    sandbox: Sandbox
    now: datetime

    @property
    def project(self) -> Project:
        return self.sandbox.project

    def within(self, project: Project) -> "Workshop":
        """The same workshop, with the folder, tools and settings of one of the mandate's parts."""
        return replace(self, sandbox=self.sandbox.within(project))

    def around(self, path: str) -> "Workshop":
        """The workshop of the innermost part that holds this file."""
        return self.within(self.mandate.around(path))

    def set_up(self, checkout: Checkout) -> None:
        """Runs the mandate's setup and build commands. A failure is a Refusal, unless the network caused it."""
        project = self.project
        for name, command in (("setup", project.setup), ("build", project.build)):
            if command:
                self.sandbox.run(checkout, command, network=True).require(f"project.{name}", command)

    @contextmanager
    def prepared(self, commit: str, tree: str | None = None) -> Iterator[Checkout]:
        with checked_out(self.git, commit, tree) as checkout:
            self.set_up(checkout)
            yield checkout
