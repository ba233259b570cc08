"""The memory that reading a saved file takes, beyond that of a process that has read a tiny one."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml
from lab.seeding import with_managed_fields

from .measuring import MEASURE, Result
from .seed import supervisor

SCAN = """
import sys
from lab.in_process import run_module
assert run_module("supervisor_info", sys.argv[1], snapshot=sys.argv[2])["clusters"]
"""
FORMS = {
    "YAML": lambda document: yaml.dump(json.loads(json.dumps(document)), Dumper=yaml.CSafeDumper),
    "JSON": lambda document: json.dumps(document, indent=4),
    "JSON without white space": lambda document: json.dumps(document, separators=(",", ":")),
}


def size_and_peak(folder, objects, dump):
    path = Path(folder) / "saved"
    path.write_text(dump({"apiVersion": "v1", "kind": "List", "items": objects}))
    command = [sys.executable, "-c", MEASURE, sys.executable, "-c", SCAN, folder, path]
    return path.stat().st_size, int(subprocess.run(command, check=True, capture_output=True).stdout) * 1024


def results():
    print()
    plain = supervisor(200).objects
    with tempfile.TemporaryDirectory() as folder:
        _size, base = size_and_peak(folder, supervisor(1).objects, FORMS["JSON"])
        for form, dump in FORMS.items():
            ratios = []
            for objects in (plain, list(map(with_managed_fields, plain))):
                size, peak = size_and_peak(folder, objects, dump)
                print(f"{form}, {size / 2**20:.0f} MiB: {peak / 2**20:.0f} MiB", flush=True)
                ratios.append((peak - base) / size)
            yield Result(f"Memory against the size of saved {form}", max(ratios), None if form == "YAML" else 10)
