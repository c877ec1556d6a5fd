"""A real Temporal server on loopback."""

import asyncio
import os
import socket
import subprocess
import time
from contextlib import contextmanager

from temporalio.client import Client

from locum.system import toolbox


def until(condition, what, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"{what} did not happen"
        time.sleep(0.2)
    return found


class Temporal:
    def __init__(self, address):
        self.address = address

    def ask(self, question):
        async def session():
            return await question(await Client.connect(self.address))

        return asyncio.run(session())

    def is_up(self):
        try:
            return self.runs() == []
        except RuntimeError:
            return False

    def runs(self, query=None):
        async def listed(client):
            try:
                return [run async for run in client.list_workflows(query)]
            except Exception as error:
                raise RuntimeError from error

        return self.ask(listed)


@contextmanager
def served(folder):
    program = toolbox.install(["temporalio-cli=1.7.0"]) / "bin/temporal"
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [program, "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", str(port)]
    command += ["--dynamic-config-value", "frontend.enableServerVersionCheck=false"]
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "TEMPORAL_VERSION_CHECK_DISABLED": "1", "GOGC": "400"}
    with (folder / "temporal.log").open("w") as log:
        process = subprocess.Popen(command, env=env, stdout=log, stderr=log)
    try:
        server = Temporal(f"127.0.0.1:{port}")
        until(lambda: process.poll() is not None or server.is_up(), "Temporal's start")
        assert process.poll() is None, (folder / "temporal.log").read_text()
        yield server
    finally:
        process.kill()
        process.wait()
