"""How the time of all the checks grows with the broken objects in one namespace. The objects are in memory."""

import gc
import time

from ansible_collections.vks.remediation.plugins.module_utils._judging.evaluation import evaluate
from ansible_collections.vks.remediation.plugins.module_utils._model.snapshot import Snapshot
from ansible_collections.vks.remediation.plugins.module_utils._options.settings import Settings
from lab.guest import Guest
from lab.in_process import MemorySource, checks_for
from lab.world import World

from .measuring import Result


def many_duplicates(world, number):
    guest = Guest(world, "a", "c")
    for index in range(number):
        guest.duplicate(f"d{index}", control_plane=False)


def clusters(arrange=lambda _guest: None, **shape):
    return lambda world, number: [
        arrange(Guest(world, "a", f"c{index}", workers=7, **shape)) for index in range(number)
    ]


ROWS = {
    "duplicate VSphereClusters": (200, many_duplicates),
    "clusters with duplicates": (30, clusters(Guest.duplicate)),
    "clusters with stale sets": (30, clusters(Guest.stale_set)),
    "VPC clusters": (30, clusters(network="vpc", prefix=28)),
    "clusters on one distributed switch": (30, clusters(network="vds")),
}


def seconds(build, number):
    world = World()
    build(world, number)
    source, times = MemorySource(world), []
    for _ in range(5):
        gc.collect()
        gc.disable()  # As good as off in a module too.
        snapshot, started = Snapshot(source), time.process_time()
        verdicts = [evaluate(check, snapshot, Settings.from_options({})) for check in checks_for(snapshot.source)]
        findings = [case.finding().to_json() for verdict in verdicts for case in verdict.cases]
        times.append(time.process_time() - started)
        gc.enable()
        assert not any(verdict.causes for verdict in verdicts)
    print(f"{number:6}: {min(times):6.2f} s, {len(findings)} findings", flush=True)
    return min(times)


def results():
    for label, (number, build) in ROWS.items():
        print(f"\n{label}")
        yield Result(
            f"Scan, {10 * number} {label} against {number}", seconds(build, 10 * number) / seconds(build, number), 15
        )
