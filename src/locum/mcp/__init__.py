"""Locum's checks for other agents, over the Model Context Protocol. No tool loads a key or writes the ledger."""

from pathlib import Path

from locum.rules.errors import BadInput


def serve(directory: Path) -> None:
    """On standard input and output, until the client hangs up."""
    if not directory.is_dir():
        raise BadInput(f"{directory} is not a folder")
    try:
        from locum.mcp.server import build
    except ImportError as error:
        hint = 'Install Locum again, as in `pip install ".[mcp]"`.'
        raise BadInput(f"`locum mcp` needs the extra `mcp` ({error})", hint) from error
    build(directory.resolve()).run("stdio")
