"""A real AWX's API."""

import ipaddress
import json
import os
import socket
from dataclasses import dataclass

import urllib3
from lab.server import eventually

NEEDS = (
    "make awx-check needs an AWX on this machine, whose jobs can reach its loopback addresses. "
    "Set CONTROLLER_HOST, and CONTROLLER_OAUTH_TOKEN to a token of a system administrator."
)
ENDED = ("successful", "failed", "error", "canceled")


class Controller:
    def __init__(self, login=None):
        host = os.environ["CONTROLLER_HOST"].rstrip("/")
        self.url = host if "://" in host else f"https://{host}"
        token = {"authorization": f"Bearer {os.environ['CONTROLLER_OAUTH_TOKEN']}"}
        self._headers = urllib3.make_headers(basic_auth=login) if login else token
        is_verified = os.environ.get("CONTROLLER_VERIFY_SSL", "true").lower() not in ("false", "no", "0")
        self._pool = urllib3.PoolManager(cert_reqs="CERT_REQUIRED" if is_verified else "CERT_NONE", timeout=120)

    def request(self, method, path, body=None, **query):
        path = path if path.startswith("/api/") else f"/api/v2/{path}/"
        return self._pool.request(method, self.url + path, json=body, fields=query or None, headers=self._headers)

    def call(self, method, path, body=None, **query):
        reply = self.request(method, path, body, **query)
        assert reply.status < 300, f"{method} {path}: {reply.status} {reply.data[:2000]}"
        return json.loads(reply.data) if reply.data else None

    def all(self, path, **query):
        return self.call("GET", path, page_size=200, **query)["results"]

    def one(self, path, **query):
        (found,) = self.all(path, **query)
        return found

    def post(self, path, **body):
        return self.call("POST", path, body)

    def ended(self, started):
        """The job, once all its events are stored."""

        def look():
            job = self.call("GET", started["url"])
            return job["status"] in ENDED and job.get("event_processing_finished", True) and Job(self, job)

        return wait_for(look)


def wait_for(look):
    return eventually(look, 600, pause=1)


@dataclass
class Job:
    awx: Controller
    data: dict

    @property
    def status(self):
        return self.data["status"]

    @property
    def output(self):
        if self.data["type"] == "workflow_job":
            return "\n".join(job.output for job in self.parts)
        return self.awx.request("GET", self.data["related"]["stdout"], format="txt_download").data.decode()

    @property
    def parts(self):
        """The slices."""
        nodes = self.awx.all(self.data["related"]["workflow_nodes"])
        return [self.awx.ended({"url": node["related"]["job"]}) for node in nodes if node["job"]]

    @property
    def hosts(self):
        """Whether each has failed, and whether it was changed."""
        summaries = self.awx.all(self.data["related"]["job_host_summaries"])
        return {each["host_name"]: (each["failed"], bool(each["changed"])) for each in summaries}

    def was(self, status):
        assert self.status == status, self.output
        return self


def why_not_usable():
    if not (os.environ.get("CONTROLLER_HOST") and os.environ.get("CONTROLLER_OAUTH_TOKEN")):
        return NEEDS
    try:
        awx = Controller()
        if not ipaddress.ip_address(socket.gethostbyname(urllib3.util.parse_url(awx.url).host)).is_loopback:
            return f"{awx.url} is not on this machine. {NEEDS}"
        return None if awx.one("me")["is_superuser"] else NEEDS
    except (AssertionError, OSError, ValueError, urllib3.exceptions.HTTPError) as error:
        return f"{error}\n{NEEDS}"
