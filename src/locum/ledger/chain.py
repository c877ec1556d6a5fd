"""Entries as lines of JSON, each signed and each naming the hash of the line before it."""

import base64
import hashlib
import re
from collections.abc import Sequence
from datetime import datetime

import msgspec

from locum.rules import mandate_text
from locum.rules.commits import Mark
from locum.rules.errors import BadInput, Refusal
from locum.rules.events import FORMAT, Entry, Event, MandateAccepted
from locum.system.signing import Signer, is_signed

_LINE = re.compile(rb'\{"signature":"([A-Za-z0-9+/]{85}[AQgw]==)","entry":(.*)\}', re.DOTALL)
_FORMAT = re.compile(rb'\{"format":(\d{1,6}),')
# Keeps an entry's signature from passing for a verdict's, which the same key makes.
_PURPOSE = b"locum ledger entry\n"
_DECODER = msgspec.json.Decoder(Entry)


class Broken(Refusal):
    def __init__(self, number: int, cause: str) -> None:
        super().__init__(
            "ledger",
            f"ledger entry {number} is bad: {cause}",
            "Locum does nothing on a broken ledger. Push the branch locum/ledger again from a clone that has it whole.",
        )
        self.number = number


class Chain:
    """Holds only lines that are in order and signed by the key of the mandate recorded before them.

    Whether those mandates are the project's own is for the caller to check against the default branch.
    """

    def __init__(self, lines: Sequence[bytes] = ()) -> None:
        self.lines: list[bytes] = []
        self.entries: list[Entry] = []
        self.keys: list[str] = []
        try:
            for line in lines:
                self._take(line)
        except Broken:
            self._check_signatures(range(len(self.lines)))
            raise
        # A signature covers every line before it through the hashes, so each key's last one is enough.
        last_of_each_key = [at for at, key in enumerate(self.keys) if self.keys[at + 1 : at + 2] != [key]]
        if not all(map(self._is_signed, last_of_each_key)):
            self._check_signatures(range(len(self.lines)))

    def _take(self, line: bytes) -> None:
        number = len(self.lines) + 1
        if not (parts := _LINE.fullmatch(line)):
            raise Broken(number, "it is not a signed entry")
        try:
            entry = _DECODER.decode(parts[2])
            key = self._key_for(entry.event)
        except (ValueError, RecursionError, BadInput) as error:
            _refuse_newer_format(parts[2])
            raise Broken(number, f"it cannot be read ({error})") from error
        if entry.number != number:
            raise Broken(number, f"entry {entry.number} stands in its place, so entries were removed or reordered")
        if entry.previous != self._last_hash():
            raise Broken(number, "it does not follow from the entry before it")
        if entry.format != FORMAT and is_signed(key, _PURPOSE + parts[2], base64.b64decode(parts[1])):
            _refuse_newer_format(parts[2])
        self.lines.append(line)
        self.entries.append(entry)
        self.keys.append(key)

    def _key_for(self, event: Event) -> str:
        if isinstance(event, MandateAccepted):
            return mandate_text.parse(event.text).keys.ledger
        if not self.keys:
            raise BadInput("the first entry must be a mandate")
        return self.keys[-1]

    def _last_hash(self) -> str:
        return hashlib.sha256(self.lines[-1]).hexdigest() if self.lines else ""

    def _parts(self, at: int) -> tuple[bytes, bytes]:
        parts = _LINE.fullmatch(self.lines[at])
        return (parts[1], parts[2]) if parts else (b"", b"")

    def _is_signed(self, at: int) -> bool:
        signature, body = self._parts(at)
        return is_signed(self.keys[at], _PURPOSE + body, base64.b64decode(signature))

    def _check_signatures(self, positions: range) -> None:
        for at in positions:
            if not self._is_signed(at):
                raise Broken(
                    at + 1, "its signature is not the ledger key's, so it was edited or written by another key"
                )

    def append(self, event: Event, at: datetime, round_id: str, signer: Signer) -> None:
        body = self.next_body(event, at, round_id)
        signature = base64.b64encode(signer.sign(_PURPOSE + body))
        self._take(b'{"signature":"%b","entry":%b}' % (signature, body))
        self._check_signatures(range(len(self.lines) - 1, len(self.lines)))

    def next_body(self, event: Event, at: datetime, round_id: str) -> bytes:
        number = len(self.lines) + 1
        return msgspec.json.encode(
            Entry(format=FORMAT, number=number, previous=self._last_hash(), at=at, round=round_id, event=event)
        )

    def mark(self, number: int) -> Mark | None:
        return mark_of(number, self._parts(number - 1)[1]) if 1 <= number <= len(self.lines) else None

    @property
    def head(self) -> Mark | None:
        return self.mark(len(self.lines))

    def require(self, mark: Mark, witness: str) -> None:
        """`witness` is whatever remembers that entry."""
        if mark.number > len(self.lines):
            raise Broken(
                len(self.lines) + 1, f"it is missing: the ledger was cut, for {witness} names entry {mark.number}"
            )
        if self.mark(mark.number) != mark:
            raise Broken(mark.number, f"it is not the entry that {witness} names, so the ledger was rewritten")


def mark_of(number: int, body: bytes) -> Mark:
    """Leaves the signature out, so that a stage with no key can name a first entry that is yet to be signed."""
    return Mark(number, hashlib.sha256(body).hexdigest())


def _refuse_newer_format(body: bytes) -> None:
    if (found := _FORMAT.match(body)) and int(found[1]) > FORMAT:
        raise BadInput(f"the ledger has format {int(found[1])}, and this Locum reads up to {FORMAT}", "Upgrade Locum.")
