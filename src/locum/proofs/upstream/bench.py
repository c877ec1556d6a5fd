"""Where a release's tests are run: checkouts that hold nothing of the project, and one limit on the time."""

import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import Protocol

from locum import runners
from locum.proofs.upstream.values import NoProof, Red, Test
from locum.rules.mandate import Project
from locum.rules.python_source import Files
from locum.rules.results import Report
from locum.system import folders
from locum.system.checkout import Checkout, checked_out
from locum.system.git import Git
from locum.system.sandbox import Finished
from locum.system.workshop import Workshop

SECONDS = 420


class Bench:
    def __init__(self, shop: Workshop, stack: ExitStack) -> None:
        self.shop = shop
        self.tools: tuple[str, ...] = ()
        self._stack = stack
        self.git = Git(stack.enter_context(folders.scratch("bench")))
        self.git.run("init", "--quiet", "--bare")
        self.empty = self.git.commit(self.git.text("mktree"), None, "Nothing", shop.now)
        self.start_clock()

    def start_clock(self) -> None:
        self._deadline = time.monotonic() + SECONDS

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def has(self, *command: str) -> bool:
        return self.run(self.checkout({}), command).ok

    def checkout(self, files: Files) -> Checkout:
        """Files are written only now: later, sandboxed code could have put a link in their way."""
        checkout = self._stack.enter_context(checked_out(self.git, self.empty))
        for path, content in files.items():
            if {"..", ".git"}.isdisjoint(path.split("/")):
                # An archive can hold a file and a folder of one name.
                with suppress(OSError):
                    (checkout.tree / path).parent.mkdir(parents=True, exist_ok=True)
                    (checkout.tree / path).write_bytes(content)
        return checkout

    def run(
        self,
        checkout: Checkout,
        command: str | Sequence[str],
        *,
        stdin: bytes = b"",
        env: Mapping[str, str] = {},
        network: bool = False,
        fills_cache: bool = False,
    ) -> Finished:
        sandbox = self._shop_for(env).sandbox
        return sandbox.run(checkout, command, stdin=stdin, network=network, fills_cache=fills_cache)

    def test(self, checkout: Checkout, command: str, env: Mapping[str, str]) -> Report:
        return runners.run(self._shop_for(env, command), checkout)

    def _shop_for(self, env: Mapping[str, str], test: str | None = None) -> Workshop:
        """Of the project's settings, only those that say where packages come from reach upstream's code."""
        if self.seconds_left < 1:
            raise NoProof(f"upstream's tests did not finish in {SECONDS} s")
        own = self.shop.project
        sources = {name: value for name, value in own.env.items() if name.startswith(("UV_", "GOPROXY", "GOSUMDB"))}
        return self.shop.within(
            Project(
                test=test,
                tools=self.tools,
                env=sources | dict(env),
                hosts=own.hosts,
                timeout=f"{int(self.seconds_left)}s",
                memory_mb=min(own.memory_mb, 4096),
            )
        )


class Pair(Protocol):
    """Two releases of one package."""

    old: Files
    new: Files

    def has_tests(self) -> bool: ...

    def changed_tests(self, old: Files, new: Files) -> list[Test]: ...

    def changed_symbols(self, old: Files, new: Files) -> set[str]:
        """As `path:Type.method`."""

    def test_path(self, symbol: str) -> str:
        """Where a new test of this symbol would go."""

    def reds(self, tests: Sequence[Test]) -> dict[str, list[Red]]:
        """By test name. A test that is absent could not be tried in the time."""
