from ansible_collections.vks.remediation.plugins.module_utils._model import kinds
from ansible_collections.vks.remediation.plugins.module_utils._model.snapshot import Snapshot
from lab.guest import Guest
from lab.in_process import MemorySource


def test_a_lookup_walks_its_own_namespace_once_and_no_other(world):
    ours, _theirs = (Guest(world, namespace, "same-name") for namespace in ("ours", "theirs"))
    snapshot, walked = Snapshot(MemorySource(world)), []

    def clusters(machine):
        walked.append(machine)
        return machine.cluster_names

    found = snapshot.lookup(kinds.MACHINE, "ours", clusters, "same-name")
    assert {machine.uid for machine in found} == {machine["metadata"]["uid"] for machine in ours.machines}
    assert snapshot.lookup(kinds.MACHINE, "ours", clusters, "another") == []
    assert snapshot.lookup(kinds.MACHINE, "empty", clusters, "same-name") == []
    assert walked == found
