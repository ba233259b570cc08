"""Runs a command, and takes its time, its memory and its requests."""

import statistics
import subprocess
import sys
import time
from dataclasses import dataclass, replace

from lab.other_collections import other_collections
from lab.playbooks import clean_environment

ROUNDS = 3
# A child's peak memory starts at its parent's, so a small process of its own starts each command.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass
class Result:
    label: str
    value: float
    # None for a figure that is only reported.
    target: float | None
    is_minimum: bool = False

    @property
    def met(self):
        return self.target is None or (self.value >= self.target if self.is_minimum else self.value <= self.target)

    def __str__(self):
        if self.target is None:
            return f"{self.label:<64}{self.value:7.2f}"
        return f"{self.label:<64}{self.value:7.2f}  target {'>=' if self.is_minimum else '<='} {self.target:<5}{'met' if self.met else 'MISSED'}"


@dataclass
class Sample:
    seconds: float
    megabytes: float
    requests: int
    pages: int


def _once(lab, command):
    environment = clean_environment(lab.folder, ANSIBLE_COLLECTIONS_PATH=str(other_collections()), ANSIBLE_FORKS="20")
    lab.forget_audit()
    started = time.monotonic()
    done = subprocess.run(
        [sys.executable, "-c", MEASURE, *command],
        cwd=lab.folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    seconds = time.monotonic() - started
    assert done.returncode == 0, done.stderr
    audit = lab.audit()
    return Sample(
        seconds, int(done.stdout) / 1024, len(audit), sum("continue=" in event["requestURI"] for event in audit)
    )


def in_turn(lab, commands, rounds=ROUNDS):
    """A sample for each label. The commands take turns, so that a slow minute of the machine is not one command's."""
    taken = [[_once(lab, command) for command in commands.values()] for _ in range(rounds)]
    samples = []
    for label, own in zip(commands, zip(*taken, strict=True), strict=True):
        times = [each.seconds for each in own]
        sample = replace(own[-1], seconds=statistics.median(times), megabytes=max(each.megabytes for each in own))
        print(
            f"{label:<48}{sample.seconds:7.1f} s{sample.megabytes:7.0f} MB{sample.requests:6} requests"
            f"   ({min(times):.1f} to {max(times):.1f} s)",
            flush=True,
        )
        samples.append(sample)
    return samples


def measure(lab, label, command, rounds=ROUNDS):
    return in_turn(lab, {label: command}, rounds)[0]


def load(lab, world):
    lab.reset()
    lab.load(world, validate=False)
    time.sleep(len(world.objects) / 1500)  # The server's caches take the new objects in first.
