import os
from contextlib import ExitStack
from dataclasses import dataclass

import pytest
from lab.server import Lab
from lab.vcenter import USER
from lab.web import Front
from lab.world import World

from real_awx.controller import Controller, why_not_usable
from real_awx.organization import PASSWORD, Organization
from real_awx.repository import Repository

GENERATION_OF = {"Paris DC1": "v1beta2", "austin": "v1beta1"}


@pytest.fixture(scope="session")
def awx():
    if reason := why_not_usable():
        pytest.exit(reason, 1)
    controller = Controller()
    earlier = controller.all("credential_types", name="VKS Supervisor login")
    yield controller
    for made in controller.all("credential_types", name="VKS Supervisor login") if not earlier else ():
        controller.call("DELETE", made["url"])


@pytest.fixture(scope="session")
def source(awx, tmp_path_factory):
    repository = Repository(tmp_path_factory.mktemp("git"))
    yield repository
    repository.stop()


@pytest.fixture(scope="session")
def organizations(awx, source, tmp_path_factory):
    with ExitStack() as stack:

        def new():
            organization = Organization(awx, source, tmp_path_factory.mktemp("home"))
            stack.callback(organization.remove)
            return organization.prepare()

        yield new


@pytest.fixture(scope="session")
def set_up(organizations, labs):
    organization = organizations()
    authorities = "".join(labs(generation).ca_file.read_text() for generation in GENERATION_OF.values())
    image = {"vks_awx_image": os.environ["IMAGE"]} if os.environ.get("IMAGE") else {}
    organization.first_variables |= {"vks_awx_ca_cert": authorities, **image}
    assert organization.set_up(**organization.first_variables)
    return organization


@dataclass
class Site:
    lab: Lab
    front: Front
    world: World

    def load(self):
        self.lab.load(self.world, validate=False)

    def writes(self):
        """But for the backups."""
        return [name for _verb, resource, name in self.lab.writes() if resource != "secrets"]


@pytest.fixture
def sites(set_up, labs):
    found = {}
    for name, generation in GENERATION_OF.items():
        lab = labs(generation)
        found[name] = Site(lab, Front(lab), World(generation))
        found[name].front.accounts[f"{USER}:{PASSWORD}"] = lab.tokens["remediator"]
    yield found
    for site in found.values():
        site.front.stop()


@pytest.fixture
def fleet(set_up, sites):
    """The organization, with both sites in its inventory, and no template sliced."""
    set_up.hosts = {name: {"vks_host": site.front.url} for name, site in sites.items()}
    set_up.set_hosts(set_up.hosts, vks_settle_seconds=0)
    yield set_up
    for template in set_up.awx.all("job_templates", organization=set_up.id, job_slice_count__gt=1):
        set_up.change(template["name"], job_slice_count=1)
