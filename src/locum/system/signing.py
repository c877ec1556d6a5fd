"""Ed25519 keys. A private key is a file in Locum's home, found by the public key that a mandate names.

In CI it is a variable that holds the file's one line of Base64, which forges can mask.
"""

import base64
import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from locum.rules.errors import BadInput
from locum.rules.mandate import Keys
from locum.system import custody, folders
from locum.system.custody import Role as Role

_PREFIX = "ed25519:"
_AROUND_BASE64 = re.compile(r"-----[A-Z ]+-----|[\s\ufeff]")


@dataclass(frozen=True)
class Signer:
    key: Ed25519PrivateKey

    @classmethod
    def generate(cls) -> "Signer":
        return cls(Ed25519PrivateKey.generate())

    @classmethod
    def load(cls, role: Role, public: str) -> "Signer":
        return cls._find(role, public)[0]

    @classmethod
    def _find(cls, role: Role, public: str) -> tuple["Signer", str]:
        path, variable = key_path(role, public), custody.VARIABLES[role]
        # The file's name tells that it is this very key. The variable may hold an earlier or a later one.
        if path.exists():
            place, text, hint = str(path), path.read_text(errors="replace"), "Restore it, or run `locum keys`."
        elif text := custody.given(role):
            place, hint = variable, f"Set it to the second line of {path.name}, from the machine that made the keys."
        else:
            raise BadInput(
                f"the {role} key that the mandate names is not at {path}, and {variable} is not set",
                "Copy it from the machine where it was made, or set LOCUM_HOME. If it is lost, run `locum keys`.",
            )
        try:
            key = serialization.load_der_private_key(base64.b64decode(_AROUND_BASE64.sub("", text)), None)
        except (ValueError, TypeError, UnsupportedAlgorithm):
            raise BadInput(f"{place} is not a private key", hint) from None
        if not isinstance(key, Ed25519PrivateKey) or cls(key).public != public:
            raise BadInput(f"{place} is not the {role} key that the mandate names", hint)
        return cls(key), place

    @property
    def public(self) -> str:
        return _PREFIX + base64.b64encode(self.key.public_key().public_bytes_raw()).decode()

    def sign(self, message: bytes) -> bytes:
        return self.key.sign(message)

    def save(self, role: Role) -> None:
        path = key_path(role, self.public)
        folders.home().mkdir(mode=0o700, parents=True, exist_ok=True)
        path.parent.mkdir(mode=0o700, exist_ok=True)
        pem = self.key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(pem)


def make_keys() -> Keys:
    ledger, witness = Signer.generate(), Signer.generate()
    ledger.save("ledger")
    witness.save("witness")
    return Keys(ledger=ledger.public, witness=witness.public)


def whereabouts(role: Role, public: str) -> str:
    """The file or variable that holds this key. Raises BadInput if none does."""
    return Signer._find(role, public)[1]


def fingerprint(public: str) -> str:
    return hashlib.sha256(public.encode()).hexdigest()[:16]


def key_path(role: Role, public: str) -> Path:
    return folders.home() / "keys" / f"{role}-{fingerprint(public)}.pem"


def is_signed(public: str, message: bytes, signature: bytes) -> bool:
    try:
        Ed25519PublicKey.from_public_bytes(base64.b64decode(public.removeprefix(_PREFIX))).verify(signature, message)
    except (InvalidSignature, ValueError):
        return False
    return True
