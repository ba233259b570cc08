import random
import uuid
from collections import Counter

import pytest
from ansible_collections.vks.remediation.plugins.module_utils._campaign.state import MOST_CLUSTERS, Hop, Member
from ansible_collections.vks.remediation.plugins.module_utils._util.errors import Refusal
from ansible_collections.vks.remediation.plugins.module_utils._writer.campaign_store import MOST_BYTES
from lab.simulation import BEGIN, TARGET, Simulation, release


def ends_well(simulation, weeks):
    state = simulation.run(weeks)
    print(
        f"{(simulation.now - BEGIN) / 86400:.1f} days, {len(state.encoded()) * 3 // 4} bytes, {dict(simulation.counts)}"
    )
    assert state.status == "done", (state.status, Counter(member.note for member in state.members))
    behind = [each.member.uid for each in simulation.clusters.values() if each.minor < TARGET]
    assert {member.phase for member in state.members if member.uid in behind} <= {"failed"}
    assert simulation.now > BEGIN + 35 * 86400, "It did not meet both changes of the clocks."
    return simulation.counts


@pytest.mark.parametrize("seed", range(3))
def test_a_small_fleet(seed):
    assert ends_well(Simulation(seed, 30, 3), 8)["lost saves"]


@pytest.mark.extended
def test_2000_clusters_on_50_supervisors():
    simulation = Simulation(1, 2000, 50)
    counts = ends_well(simulation, 8)
    assert all(counts[each] for each in ("outages", "lost saves", "killed passes", "fixes", "resumes", "no_go"))


def test_a_state_at_the_limit_fits_its_configmap():
    simulation = Simulation(1, 9, 3)
    text = random.Random(1)
    simulation.state.members = [
        Member(
            f"site-{number % 50}",
            f"team-{text.getrandbits(24):x}/cluster-{text.getrandbits(32):x}",
            str(uuid.uuid4()),
            0,
            10,
            release(31),
            [
                Hop(
                    f"v1.{minor}",
                    release(minor),
                    minor,
                    4,
                    *(BEGIN + text.randrange(10**7) for _ in range(3)),
                    hooks={"before_cluster": None, "after_cluster": None},
                )
                for minor in (32, 33, 34)
            ],
            note=f"no_go: the PodDisruptionBudget app-{text.getrandbits(32):x}/{text.getrandbits(32):x} allows no eviction",
            unready_before=[f"{text.getrandbits(24):06x}" for _ in range(20)],
        )
        for number in range(MOST_CLUSTERS)
    ]
    assert len(simulation.state.encoded()) * 3 // 4 < 0.6 * MOST_BYTES


def test_a_plan_past_the_limit_is_refused():
    with pytest.raises(Refusal, match="past the limit of 2500 clusters"):
        Simulation(1, 2501, 50)
