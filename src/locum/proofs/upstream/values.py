"""What a proof is made of."""

from typing import Literal

from msgspec import Struct


class Proof(Struct, frozen=True, kw_only=True):
    """`tests` fail on the old release and pass on the new. With `release`, nothing ties them to this flaw."""

    id: str
    proof: Literal["advisory", "release", "none"]
    tests: tuple[str, ...] = ()
    tied_by: Literal["id", "commit", "symbol", "author"] | None = None
    reason: str


class Test(Struct, frozen=True):
    """One test function. `context` adds to its `text` what it uses of its file; `digest` covers both."""

    path: str
    function: str
    digest: str
    text: str
    context: str

    @property
    def name(self) -> str:
        return f"{self.path}::{self.function.replace('.', '::')}"


class Red(Struct, frozen=True):
    """One case of a test that fails on the old release and passes on the new.

    A `weak` one shows only that the interface changed. `calls` are the changed symbols that it runs.
    """

    case: str
    weak: bool
    failure: str
    calls: tuple[str, ...] = ()


class NoProof(Exception):
    """Why the tests cannot be run."""
