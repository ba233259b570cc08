"""An organization of the check's own, with all that awx/setup.yml makes in it."""

import json
import re
import secrets

from lab.other_collections import other_collections
from lab.playbooks import run_playbook
from lab.programs import ROOT
from lab.vcenter import USER as SSO_USER

from . import repository
from .controller import Controller, wait_for

PASSWORD = "secret-one"
WORKFLOWS = ("VKS campaign", "VKS remediation", "VKS upgrade night")
# In the order in which they can be deleted.
_KINDS = (
    "workflow_job_templates", "job_templates", "inventories", "projects", "credentials", "execution_environments",
)  # fmt: skip


class Organization:
    def __init__(self, awx, source, home):
        self.awx, self._source, self._home = awx, source, home
        self.name = f"vks-check-{secrets.token_hex(3)}"
        self.id = awx.post("organizations", name=self.name)["id"]
        self._users = []

    def prepare(self):
        """What the manual asks for before the set-up."""
        self.inventory = self.make("inventories", "Fleet")
        self.group = self.awx.post("groups", name="supervisors", inventory=self.inventory["id"])
        self.credential("Git", "scm", username=repository.USER, password=repository.PASSWORD)
        self.first_variables = {
            "vks_awx_inventory": "Fleet",
            "vks_awx_scm_url": self._source.url,
            "vks_awx_scm_branch": repository.BRANCH,
            "vks_awx_scm_credential": "Git",
            "vks_awx_username": SSO_USER,
            "vks_awx_password": PASSWORD,
        }
        return self

    def make(self, kind, name, **fields):
        return self.awx.post(kind, name=name, organization=self.id, **fields)

    def credential(self, name, kind, **inputs):
        return self.make(
            "credentials", name, credential_type=self.awx.one("credential_types", namespace=kind)["id"], inputs=inputs
        )

    def get(self, kind, name):
        return self.awx.one(kind, name=name, organization=self.id)

    def change(self, template, **fields):
        self.awx.call("PATCH", self.get("job_templates", template)["url"], fields)

    def set_up(self, *arguments, **variables):
        """Gives the number of tasks that changed something."""
        outcome = run_playbook(
            self._home, ROOT / "awx/setup.yml", *arguments, env={"ANSIBLE_COLLECTIONS_PATH": str(other_collections())},
            vks_awx_organization=self.name, **variables,
        ).succeeded()  # fmt: skip
        assert PASSWORD not in outcome.output
        self.output = outcome.output
        return int(re.search(r"changed=(\d+)", outcome.output)[1])

    def set_hosts(self, hosts, **variables):
        for host in self.awx.all(self.inventory["related"]["hosts"]):
            self.awx.call("DELETE", host["url"])
        for name, own in hosts.items():
            self.awx.post(self.group["related"]["hosts"], name=name, variables=json.dumps(own))
        self.awx.call("PATCH", self.group["url"], {"variables": json.dumps(variables)})

    def user(self, *roles):
        """roles: pairs of an object and the name of a role on it."""
        name, password = f"{self.name}-{len(self._users)}", secrets.token_hex(12)
        self._users.append(self.awx.post("users", username=name, password=password))
        for obj, role in roles:
            self.awx.post(
                self._users[-1]["related"]["roles"], id=obj["summary_fields"]["object_roles"][f"{role}_role"]["id"]
            )
        return Controller(f"{name}:{password}")

    def launch(self, template, by=None, fields=(), **answers):
        found = self.get("workflow_job_templates" if template in WORKFLOWS else "job_templates", template)
        variables = {f"vks_survey_{name}": value for name, value in answers.items()}
        return (by or self.awx).post(found["related"]["launch"], extra_vars=variables, **dict(fields))

    def run(self, template, **answers):
        return self.awx.ended(self.launch(template, **answers))

    def step(self, workflow_job, identifier):
        """That node's job, once it has one."""
        nodes = workflow_job["related"]["workflow_nodes"]
        return {"url": wait_for(lambda: self.awx.one(nodes, identifier=identifier)["related"].get("job"))}

    def approval(self, workflow_job):
        approval = self.step(workflow_job, "approve")
        return f"{approval['url']}approve/"

    def remove(self):
        awx = self.awx
        for job in awx.all("unified_jobs", organization=self.id, status__in="new,pending,waiting,running"):
            awx.request("POST", f"{job['url']}cancel/")
        for job in awx.all("unified_jobs", organization=self.id):
            wait_for(lambda url=job["url"]: awx.request("DELETE", url).status in (204, 404))
        for obj in (*(obj for kind in _KINDS for obj in awx.all(kind, organization=self.id)), *self._users):
            wait_for(lambda url=obj["url"]: awx.request("DELETE", url).status in (202, 204, 404))
        awx.call("DELETE", f"organizations/{self.id}")
