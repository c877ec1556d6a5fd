"""The fleet on Temporal. The server keeps time and hands out rounds; addresses and secrets stay with the workers."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from locum.rules.errors import BadInput, Outage

try:
    from temporalio.client import Client
    from temporalio.envconfig import ClientConfig
    from temporalio.service import RPCError
except ImportError as error:
    raise BadInput(
        f"a fleet on Temporal needs the `fleet` extra ({error})", 'In Locum\'s folder: pip install ".[fleet]"'
    ) from error

T = TypeVar("T")


def connected(address: str, work: Callable[[Client], Awaitable[T]]) -> T:
    """The namespace, TLS and API key come from Temporal's own variables and configuration file."""
    if "@" in address or not address.rpartition(":")[2].isdigit():
        raise BadInput("--temporal takes a host and a port, like temporal.example:7233")

    async def session() -> T:
        try:
            settings = ClientConfig.load_client_connect_config()
            settings["target_host"] = address
            client = await Client.connect(**settings)
        except (RuntimeError, ValueError) as error:
            raise Outage(f"Temporal at {address} cannot be reached", str(error)) from error
        try:
            return await work(client)
        except RPCError as error:
            raise Outage(f"Temporal at {address} said no: {error.message}") from error

    return asyncio.run(session())
