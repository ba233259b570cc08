"""Runs the main scenario, a fleet and each kind of login on the oldest and the newest supported stack.

With --offline, only one scenario on saved files.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from . import programs
from .playbooks import paste

STACKS = {
    "oldest": ("3.10", ["ansible-core==2.16.*", "kubernetes==31.*"]),
    "newest": ("3.13", ["ansible-core", "kubernetes"]),
}
TESTS = (
    "test_five_faults.py::test_dry_run_then_repair_then_clean_rerun",
    "test_five_faults.py::test_waiting_for_the_upgrade_shows_progress[v1beta2]",
    "test_restore.py::test_a_whole_run_is_undone_as_far_as_is_safe[v1beta2]",
    "test_bad_input.py::test_text_from_the_supervisor_stays_text",
    "test_installed.py::test_a_role_and_a_module_each_work_alone",
    "test_fleet.py",
    "test_input_errors.py",
    "test_terminal.py",
    "test_campaign.py",
    "test_nightly.py::test_four_nights",
    "test_vcenter_inventory.py::test_from_a_vcenters_address_to_two_mended_supervisors",
    "test_upgrade.py::test_a_plan_pins_its_release_and_is_applied_in_waves",
    "test_login.py::test_a_password_logs_in_and_shows_nowhere",
    "test_login.py::test_admin_conf_with_another_address",
    "test_login.py::test_an_exec_plugin_is_asked_again_when_its_token_is_refused",
)


def install(name, python, packages):
    stack = programs.install(f"stack-{name}", f"python {python}.*", "pip")
    pip = [stack / "python", "-m", "pip", "--disable-pip-version-check"]
    subprocess.run([*pip, "install", "--quiet", "--upgrade", "--root-user-action=ignore", *packages], check=True)
    return stack, pip


def see_that_an_older_stack_is_refused():
    """That of AWX's earlier default image."""
    stack, _pip = install("too-old", "3.9", ["ansible-core==2.15.*"])
    for playbook in sorted(programs.ROOT.glob("playbooks/*.yml")):
        with tempfile.TemporaryDirectory() as home:
            outcome = paste(Path(home), f"{stack / 'ansible-playbook'} {playbook}")
        outcome.failed("needs ansible-core 2.16 and Python 3.10 or later. This is ansible-core 2.15")
    print("too old: each playbook says so on Python 3.9 and ansible-core 2.15", flush=True)


def read_the_sample(stack):
    """Every use of ansible-core's internals is on this path, and it needs no server."""
    sample = programs.ROOT / "samples/supervisor.snapshot.json.gz"
    with tempfile.TemporaryDirectory() as home:
        Path(home, "fleet.yml").write_text(
            f"supervisors: {{hosts: {{paris: {{vks_snapshot: {sample}}}, austin: {{}}}}}}"
        )

        def run(playbook, arguments):
            return paste(
                Path(home),
                f"{stack}/ansible-playbook {programs.ROOT}/playbooks/{playbook}.yml -i fleet.yml --check {arguments}",
            )

        assert "planned" in run("remediate", "--limit paris -e vks_nameservers=10.0.0.53").succeeded().outcomes.values()
        assert run("upgrade", "--limit paris -e 'vks_target_version=next vks_guests=off'").supervisor["clusters"]
        mistaken = run("remediate", "--limit 'paris,!austn' -e dry_run=yes -e 'vks_ignore=a, b' -e vks_strict=true")
        for message in ("Did you mean austin?", "Did you mean -e vks_dry_run", "Ansible cut -e vks_ignore"):
            mistaken.failed(message)


def main(is_offline):
    if not is_offline:
        see_that_an_older_stack_is_refused()
    for name, (python, packages) in STACKS.items():
        stack, pip = install(name, python, [*packages, "jmespath"])
        installed = subprocess.run([*pip, "freeze"], check=True, capture_output=True, text=True).stdout.split()
        print(
            f"\n{name}: Python {python},",
            ", ".join(line for line in installed if line.startswith(("ansible-core", "kubernetes"))),
            flush=True,
        )
        read_the_sample(stack)
        if not is_offline:
            command = [
                sys.executable,
                "-m",
                "pytest",
                "-q",
                "-n",
                "2",
                *(f"tests/integration/{test}" for test in TESTS),
            ]
            subprocess.run(
                command,
                cwd=programs.ROOT,
                env=os.environ | {"VKS_TEST_STACK": str(stack)},
                stdin=subprocess.DEVNULL,
                check=True,
            )


if __name__ == "__main__":
    main("--offline" in sys.argv)
