"""Encryption for the ledger's confidential entries, under a key derived from the ledger key."""

import os

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from locum.rules.errors import BadInput
from locum.system.signing import Signer

_NONCE = 12
_BLOCK = 1024


def seal(signer: Signer, json: bytes) -> bytes:
    """Padded with spaces, so that its length says little."""
    nonce = os.urandom(_NONCE)
    return nonce + _cipher(signer).encrypt(nonce, json + b" " * (-len(json) % _BLOCK), None)


def unseal(signer: Signer, box: bytes) -> bytes:
    try:
        return _cipher(signer).decrypt(box[:_NONCE], box[_NONCE:], None)
    except (InvalidTag, ValueError) as error:
        raise BadInput("a confidential entry of the ledger does not open with the key that signed it") from error


def _cipher(signer: Signer) -> ChaCha20Poly1305:
    return ChaCha20Poly1305(HKDF(SHA256(), 32, None, b"locum sealed entry").derive(signer.key.private_bytes_raw()))
