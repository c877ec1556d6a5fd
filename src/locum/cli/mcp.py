"""`locum mcp`."""

import sys

from locum.cli.output import HERE, Directory, Json, say
from locum.rules.errors import BadInput


def mcp(directory: Directory = HERE, as_json: Json = False) -> None:
    """Offer scans, checks and cases to another agent, as an MCP server on stdio."""
    from locum.mcp import serve

    try:
        serve(directory)
    except BadInput as error:
        # Standard output is the protocol's, whatever --json says.
        say(f"locum: {error.message}\n{error.hint}".strip(), "bad", err=True)
        sys.exit(2)
