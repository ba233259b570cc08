"""Stands in for the HTTP client, so that unit tests can put any answer to any request before the executor."""

import copy
import uuid
from types import SimpleNamespace

from ansible_collections.vks.remediation.plugins.module_utils._model import kinds
from ansible_collections.vks.remediation.plugins.module_utils._model.objects import dig
from ansible_collections.vks.remediation.plugins.module_utils._model.steps import parse_pointer
from ansible_collections.vks.remediation.plugins.module_utils._util.errors import ApiError

from .schemas import plural


class MemoryApi:
    """No controller runs, and a deleted object is gone at once."""

    def __init__(self, world):
        self.world = world
        self.deadline = None
        self.target = SimpleNamespace(user={}, contexts=())
        # Each gets a request and may raise: the first before it takes effect, the second after.
        self.before = self.after = lambda _request: None
        # Those that took effect, as (verb, name).
        self.writes = []
        self.forbidden_verbs = set()

    def identity(self):
        return "unit"

    def uid(self):
        return None

    def require_login_for(self, _seconds):
        pass

    def request(self, method, path, query=None, body=None, headers=None, warn=None):
        if path.endswith("/selfsubjectaccessreviews"):
            return {"status": {"allowed": body["spec"]["resourceAttributes"]["verb"] not in self.forbidden_verbs}}
        dry_run = "dryRun" in (query or {})
        request = SimpleNamespace(
            method=method, path=path, body=body, dry_run=dry_run, writes=method != "GET" and not dry_run
        )
        self.before(request)
        answer = self._discovery(path) or self._serve(request, query or {})
        self.after(request)
        return copy.deepcopy(answer)

    def _discovery(self, path):
        served = self.world.api_versions
        if path == "/apis":
            pairs = {tuple(version.split("/")) for version in served.values() if "/" in version}
            return {"groups": [{"name": group, "versions": [{"version": version}]} for group, version in pairs]}
        resources = [
            {"kind": kind, "name": plural(kind), "namespaced": kinds.kind_for(kinds.group_of(version), kind).namespaced}
            for kind, version in served.items()
            if path == f"/apis/{version}"
        ]
        return resources and {"resources": resources}

    def _serve(self, request, query):
        parts = request.path.split("/")[3 if request.path.startswith("/api/") else 4 :]
        namespace, parts = (parts[1], parts[2:]) if len(parts) > 2 else (None, parts)
        objects = [
            obj
            for obj in self.world.objects
            if plural(obj["kind"]) == parts[0] and namespace in (None, obj["metadata"].get("namespace"))
        ]
        if request.method == "POST":
            return self._create(request, namespace)
        if len(parts) == 1:
            label, equals, value = query.get("labelSelector", "").partition("=")
            return {"items": [obj for obj in objects if not equals or dig(obj, "metadata", "labels", label) == value]}
        found = next((obj for obj in objects if obj["metadata"]["name"] == parts[1]), None)
        if found is None:
            raise ApiError(404, "not found", parts[1])
        if request.writes:
            self.world.remove(found) if request.method == "DELETE" else _patch(found, request.body)
            self.writes.append((request.method.lower(), parts[1]))
        elif request.method == "PATCH":
            _patch(found := copy.deepcopy(found), request.body)
        return found

    def _create(self, request, namespace):
        obj = copy.deepcopy(request.body)
        obj["metadata"] |= {"namespace": namespace, "uid": str(uuid.uuid4()), "resourceVersion": "1"}
        if request.writes:
            self.world.objects.append(obj)
            self.writes.append(("create", obj["metadata"]["name"]))
        return obj


def _patch(obj, operations):
    for operation in operations:
        *parents, key = parse_pointer(operation["path"])
        if operation["op"] == "test" and dig(obj, *parents, key) != operation["value"]:
            raise ApiError(422, "the server rejected our request")
        if operation["op"] == "add":
            dig(obj, *parents)[key] = copy.deepcopy(operation["value"])
        elif operation["op"] == "remove":
            del dig(obj, *parents)[key]
    obj["metadata"]["resourceVersion"] += "0"
