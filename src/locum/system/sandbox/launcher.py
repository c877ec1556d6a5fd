"""Runs first inside a sandbox that has a network: launcher.py CHANNEL DIALS "HOST PORT,..." COMMAND...

A socket belongs to the network in which it was made, whoever holds it. So this hands sockets out to Locum, and no
socket of the machine's network ever comes in. It uses the bare C modules because they load in no time.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import os
import sys


def hand_out(channel: _socket.socket, made: _socket.socket) -> None:
    rights = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, made.fileno().to_bytes(4, sys.byteorder))
    channel.sendmsg([b"+"], [rights])
    made.close()


def main(descriptor: str, dials: str, doors: str, *command: str) -> None:
    channel = _socket.socket(fileno=int(descriptor))
    for door in doors.split(","):
        host, port = door.split()
        try:
            listener = _socket.socket(_socket.AF_INET6 if ":" in host else _socket.AF_INET)
            listener.bind((host, int(port)))
        except OSError:
            channel.send(b"-")
        else:
            listener.listen(1024)
            hand_out(channel, listener)
    # The second fork keeps the helper from being a child of the command.
    if dials and not os.fork():
        if not os.fork():
            _signal.signal(_signal.SIGTERM, _signal.SIG_IGN)
            while channel.recv(1):
                hand_out(channel, _socket.socket())
        os._exit(0)
    if dials:
        os.wait()
    channel.close()
    for number in (_signal.SIGPIPE, _signal.SIGXFSZ):
        _signal.signal(number, _signal.SIG_DFL)
    os.execv(command[0], command)  # noqa: S606


if __name__ == "__main__":
    main(*sys.argv[1:])
