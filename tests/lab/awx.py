"""Runs jobs as AWX 24.6.1 was seen to: under ansible-runner, with its variables and fact files, on a disk that is then gone."""

import itertools
import json
import shutil
from dataclasses import dataclass

import ansible_runner
import yaml

from .playbooks import clean_environment
from .programs import ROOT


class UnsafeDumper(yaml.SafeDumper):
    pass


UnsafeDumper.add_representer(str, lambda dumper, text: dumper.represent_scalar("!unsafe", text))


@dataclass
class Job:
    status: str
    artifacts: dict
    output: str
    # Whether each has failed, and whether it was changed.
    hosts: dict

    def was(self, status, saying=""):
        assert (self.status, saying in " ".join(self.output.split())) == (status, True), self.output
        return self


class Awx:
    def __init__(self, folder, hosts, credential):
        self.hosts, self.variables = hosts, {}
        # By host. None where the template has no fact storage.
        self.facts = None
        self._folder, self._credential, self._ids = folder, credential, itertools.count(7)

    def slices(self, playbook, cmdline="", **variables):
        """One for each host. AWX makes them a workflow that has the template's name."""
        named = {"awx_workflow_job_name": "template"} | variables
        return [self.launch(playbook, cmdline, only=[host], **named) for host in sorted(self.hosts)]

    def launch(self, playbook, cmdline="", only=None, **variables):
        private, job_id = self._folder / "job", next(self._ids)
        hosts = {name: self.hosts[name] for name in only or self.hosts}
        shutil.copytree(
            ROOT, private / "project", symlinks=True, ignore=shutil.ignore_patterns(".*", "vks-runs", "tests")
        )
        (private / "env").mkdir()
        variables |= {"awx_job_id": job_id, "awx_job_template_name": "template"}
        (private / "env/extravars").write_text(yaml.dump(variables, Dumper=UnsafeDumper))
        cache = private / f"artifacts/{job_id}/fact_cache"
        cache.mkdir(parents=True)
        for host in hosts.keys() & (self.facts or {}).keys():
            (cache / host).write_text(json.dumps(self.facts[host]))
        own = {"JOB_ID": str(job_id), "INVENTORY_ID": "1", "AWX_PRIVATE_DATA_DIR": str(private)}
        result = ansible_runner.run(
            private_data_dir=str(private),
            ident=str(job_id),
            playbook=f"playbooks/{playbook}.yml",
            inventory={"supervisors": {"hosts": hosts, "vars": self.variables}},
            cmdline=cmdline,
            envvars=clean_environment(self._folder, **own, **self._credential),
            fact_cache_type="" if self.facts is None else "jsonfile",
            quiet=True,
        )
        events = list(result.events)
        assert max(len(json.dumps(event)) for event in events) < 100_000
        stats = next((event["event_data"] for event in events if event["event"] == "playbook_on_stats"), {})
        with result.stdout as stdout:
            output = stdout.read()
        for host in hosts if self.facts is not None else ():
            self.facts[host] = json.loads((cache / host).read_text()) if (cache / host).exists() else {}
        shutil.rmtree(private)
        seen = {host: (host in stats["failures"], host in stats["changed"]) for host in stats.get("processed", ())}
        return Job(result.status, stats.get("artifact_data", {}), output, seen)


def merged(jobs):
    return {key: value for job in jobs for key, value in job.artifacts.items()}
