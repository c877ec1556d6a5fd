"""Installs conda-forge packages: DRAFT PREFIX SPEC... A process of its own, as rattler's threads can abort an exit."""

import asyncio
import os
import sys

import rattler
from rattler import exceptions

from locum.system import folders
from locum.system.toolbox import UNSOLVABLE


async def install(draft: str, prefix: str, *specs: str) -> None:
    records = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=folders.cache("conda", "index")),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        records,
        draft,
        cache_dir=folders.cache("conda", "packages"),
        alternative_target_prefix=prefix,
        execute_link_scripts=False,
        show_progress=False,
    )


if __name__ == "__main__":
    try:
        asyncio.run(install(*sys.argv[1:]))
    except Exception as error:  # rattler's errors have no common base
        print(error, file=sys.stderr, flush=True)
        os._exit(UNSOLVABLE if isinstance(error, exceptions.SolverError | exceptions.InvalidMatchSpecError) else 1)
    os._exit(0)
