"""Installs programs from conda-forge, with no conda on the machine."""

import asyncio
import fcntl
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = ROOT / ".cache"


def install(name, *specs):
    """Returns the folder with the programs."""
    prefix = CACHE / name
    done = prefix / "installed"
    CACHE.mkdir(exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not done.exists() or done.read_text() != repr(specs):
            asyncio.run(_install(prefix, specs))
            done.write_text(repr(specs))
    return prefix / "bin"


async def _install(prefix, specs):
    import rattler

    records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, target_prefix=str(prefix), show_progress=False)


def kubernetes():
    return install("kubernetes", "kubernetes-server 1.34.*", "kubernetes-client 1.34.*", "etcd")
