"""The kinds of value that a mandate's tables hold."""

import re
from datetime import timedelta
from typing import Annotated

from msgspec import Meta, Struct

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_DURATION = r"^(\d{1,5})([smhdw])$"

# A description is what an error says was expected.
Duration = Annotated[str, Meta(pattern=_DURATION, description='a number and a unit (s, m, h, d or w), like "30d"')]
Person = Annotated[str, Meta(pattern=r"^[^@\s<>,]*@[^@\s<>,]+$", description='an address, like "ada@example.org"')]
Endpoint = Annotated[str, Meta(pattern=r"^\S+:\d{1,5}$", description='a host and a port, like "127.0.0.1:8000"')]
Command = Annotated[str, Meta(pattern=r"\S", description="a shell command")]
UrlPath = Annotated[str, Meta(pattern=r"^/\S*$", description='a path, like "/health"')]
Variable = Annotated[str, Meta(pattern=r"^[A-Za-z_]\w*$", description="the name of an environment variable")]
PublicKey = Annotated[
    str, Meta(pattern=r"^ed25519:[A-Za-z0-9+/]{43}=$", description="a public key, as `locum keys` prints it")
]
Folder = Annotated[
    str, Meta(pattern=r"^(?!/)(?!(.*/)?\.\.(/|$)).+$", description='a folder of the repository, like "api"')
]
Count = Annotated[int, Meta(ge=1, description="a whole number, 1 or more")]


def duration(text: str) -> timedelta:
    match = re.match(_DURATION, text)
    if not match:
        raise ValueError(f"{text!r} is not a number and a unit (s, m, h, d or w), like 5m")
    return timedelta(seconds=int(match[1]) * _SECONDS[match[2]])


class Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass
