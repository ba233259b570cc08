"""Puts a world's objects into a lab, and takes everything out again."""

import base64
import json
from datetime import datetime, timezone

from . import schemas

BATCH = 200


def key_of(obj):
    return obj["kind"], obj["metadata"].get("namespace"), obj["metadata"]["name"]


def _new_objects(lab, world):
    """Owners first, or the garbage collector would take their dependents."""
    fresh = {
        obj["metadata"]["uid"]: obj
        for obj in world.objects
        if obj["metadata"]["uid"] not in world.loaded and obj["kind"] in lab.api_versions
    }
    for namespace in {obj["metadata"].get("namespace") for obj in fresh.values()} - lab.namespaces - {None}:
        lab.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})
        lab.namespaces.add(namespace)
    ordered = []

    def visit(uid):
        if obj := fresh.pop(uid, None):
            for owner in obj["metadata"].get("ownerReferences", ()):
                visit(owner["uid"])
            ordered.append(obj)

    for uid in list(fresh):
        visit(uid)
    return ordered


def through_the_api(lab, world):
    """Gives the world's objects the UIDs that the server chose."""
    uids = {}
    objects = _new_objects(lab, world)
    for obj in objects:
        meta = obj["metadata"]
        for owner in meta.get("ownerReferences", ()):
            owner["uid"] = uids.get(owner["uid"], owner["uid"])
        server_set = ("uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp")
        created = lab.create(obj | {"metadata": {key: value for key, value in meta.items() if key not in server_set}})
        uids[meta["uid"]] = meta["uid"] = created["metadata"]["uid"]
        world.loaded.add(meta["uid"])
        if obj.get("status") and obj["kind"] in lab.has_status - {"Deployment"}:
            lab.patch(obj, {"status": obj["status"]}, "status")
    for obj in objects:
        if "deletionTimestamp" in obj["metadata"]:
            lab.delete(obj)


def _encoded(text):
    return base64.b64encode(text.encode()).decode()


def _transaction(lab, operations):
    response = lab.pool.request("POST", f"{lab.etcd}/v3/kv/txn", body=json.dumps({"success": operations}))
    assert response.status == 200, response.data
    return int(json.loads(response.data)["header"]["revision"])


def _prefix(lab, kind):
    group = lab.custom[kind].split("/")[0] + "/" if kind in lab.custom else ""
    return f"/registry/{group}{schemas.plural(kind)}/"


def _field_tree(value):
    return {f"f:{key}": _field_tree(item) for key, item in value.items()} | {".": {}} if isinstance(value, dict) else {}


def with_managed_fields(obj):
    """As the server would store it."""
    meta = {key: value for key, value in obj["metadata"].items() if key != "resourceVersion"}
    manager = {"manager": "lab", "operation": "Update", "apiVersion": obj["apiVersion"], "fieldsType": "FieldsV1"}
    parts = [
        {"metadata": {key: meta.get(key, {}) for key in ("labels", "annotations")}, "spec": obj.get("spec")},
        {"status": obj.get("status")},
    ]
    time = meta.get("creationTimestamp") or datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")
    return obj | {
        "metadata": meta
        | {"managedFields": [manager | {"time": time, "fieldsV1": _field_tree(part)} for part in parts]}
    }


def into_etcd(lab, world):
    """Far quicker, and keeps the world's own creation times."""
    puts = []
    for obj in _new_objects(lab, world):
        key = _prefix(lab, obj["kind"]) + "/".join(filter(None, key_of(obj)[1:]))
        puts.append({"requestPut": {"key": _encoded(key), "value": _encoded(json.dumps(with_managed_fields(obj)))}})
        world.loaded.add(obj["metadata"]["uid"])
    for start in range(0, len(puts), BATCH):
        _transaction(lab, puts[start : start + BATCH])


def wipe(lab):
    """Past finalizers and webhooks. Namespaces and identities stay. Returns etcd's revision after it."""
    prefixes = [_prefix(lab, kind) for kind in (*lab.custom, "Deployment", "ReplicaSet", "Pod", "Secret", "Event")]
    prefixes += [f"{_prefix(lab, 'ConfigMap')}{namespace}/" for namespace in lab.namespaces]
    return _transaction(
        lab, [{"requestDeleteRange": {"key": _encoded(key), "rangeEnd": _encoded(key[:-1] + "0")}} for key in prefixes]
    )
