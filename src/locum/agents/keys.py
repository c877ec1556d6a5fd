"""An agent's key, which nothing that comes back from the agent may hold."""

import base64
import re
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import quote


@dataclass(frozen=True)
class Key:
    """`value` is empty for an agent without a key."""

    value: str = field(repr=False)

    @cached_property
    def _spellings(self) -> re.Pattern[str]:
        raw = self.value.encode(errors="surrogateescape")
        spellings = {raw.hex(), raw.hex().upper(), quote(raw, safe="")}
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            # Base64 spells the same bytes in three ways, by where they start.
            for skip in range(3):
                rest = raw[skip:]
                spellings.add(encode(rest[: len(rest) // 3 * 3]).decode())
        # Encoders wrap their lines.
        patterns = [r"\s*".join(map(re.escape, spelling)) for spelling in sorted(spellings) if len(spelling) >= 8]
        return re.compile("|".join([re.escape(self.value), *patterns]))

    def hidden(self, text: str) -> str:
        return self._spellings.sub("[key]", text) if self.value else text
