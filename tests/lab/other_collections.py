"""Unpacks awx.awx and kubernetes.core from PyPI's ansible package. The product needs neither."""

import fcntl
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from .programs import CACHE

RELEASE = "ansible==12.3.0"
WANTED = ("ansible_collections/awx/awx/", "ansible_collections/kubernetes/core/")


def other_collections():
    folder = CACHE / "collections"
    CACHE.mkdir(exist_ok=True)
    with (CACHE / "collections.lock").open("w") as lock, tempfile.TemporaryDirectory() as download:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / RELEASE).exists():
            subprocess.run(
                [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", download, RELEASE],
                check=True,
            )
            with zipfile.ZipFile(next(Path(download).glob("*.whl"))) as wheel:
                wheel.extractall(folder, [name for name in wheel.namelist() if name.startswith(WANTED)])
            (folder / RELEASE).touch()
    return folder


if __name__ == "__main__":
    other_collections()
