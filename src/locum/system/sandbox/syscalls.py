"""A seccomp filter for what namespaces do not divide: the kernel's key rings, and sockets to a hypervisor."""

import errno
import platform
import struct

# The audit code of the architecture, then its numbers for socket, add_key, request_key and keyctl.
_MACHINES = {"x86_64": (0xC000003E, 41, 248, 249, 250), "aarch64": (0xC00000B7, 198, 217, 218, 219)}
_IO_URING_SETUP = 425  # a ring can make sockets without the call
_X32 = 0x40000000
_AF_VSOCK = 40

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_NUMBER, _ARCHITECTURE, _FIRST_ARGUMENT = 0, 4, 16
_ALLOW = (_RETURN, 0, 0, 0x7FFF0000)
_DENY = (_RETURN, 0, 0, 0x00050000 | errno.ENOSYS)


def program() -> bytes | None:
    """Classic BPF. A step is an operation, how many steps to skip if it holds and if not, and an operand."""
    if platform.machine() not in _MACHINES:
        return None
    architecture, socket, *key_calls = _MACHINES[platform.machine()]
    steps = [(_LOAD, 0, 0, _ARCHITECTURE), (_IF_EQUAL, 1, 0, architecture), _DENY]
    steps += [(_LOAD, 0, 0, _NUMBER), (_IF_AT_LEAST, 0, 1, _X32), _DENY]
    for call in (*key_calls, _IO_URING_SETUP):
        steps += [(_IF_EQUAL, 0, 1, call), _DENY]
    steps += [(_IF_EQUAL, 0, 3, socket), (_LOAD, 0, 0, _FIRST_ARGUMENT), (_IF_EQUAL, 0, 1, _AF_VSOCK), _DENY, _ALLOW]
    return b"".join(struct.pack("=HBBI", *step) for step in steps)
