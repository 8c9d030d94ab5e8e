#!/usr/bin/env python3
"""Installs packages from conda-forge into a folder, with no conda client. Usage: conda_install.py FOLDER SPEC..."""

import asyncio
import os
import sys

import rattler


async def install(folder: str, specs: list[str]) -> None:
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, target_prefix=folder, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(sys.argv[1], sys.argv[2:]))
    # rattler's threads cannot be stopped, and crash an interpreter that shuts down under them:
    # https://github.com/PyO3/pyo3-async-runtimes/issues/40
    os._exit(0)
