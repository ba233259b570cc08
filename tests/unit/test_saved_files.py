import gzip
import io
import json
import tarfile
import zipfile

import pytest
import yaml
from ansible_collections.vks.remediation.plugins.module_utils._sources import archives as packed
from ansible_collections.vks.remediation.plugins.module_utils._util import documents as _documents
from lab.guest import Guest
from lab.in_process import run_module
from lab.programs import ROOT
from lab.world import ago, annotate, set_condition

STALE = "stale_machinesets/a/c-np0-old"


@pytest.fixture
def objects(world):
    Guest(world, "a", "c").stale_set()
    return [obj for obj in world.objects if obj["kind"] != "Secret"]


@pytest.fixture
def read(tmp_path):
    def scan(files, **options):
        folder = tmp_path / "saved"
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return run_module("supervisor_info", tmp_path / "runs", snapshot=str(folder), **options)

    return scan


def as_list(objects):
    return {"apiVersion": "v1", "items": objects, "kind": "List", "metadata": {"resourceVersion": ""}}


def windows(text, encoding):
    return text.replace("\n", "\r\n").encode(encoding)


def tarred(files, mode="w:gz"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def as_json(objects):
    return json.dumps(as_list(objects), indent=4)


def from_a_mac(objects):
    return {"./dump/all.json": as_json(objects).encode(), "./dump/._all.json": b"\0\5\26\7", "__MACOSX/x": b'{"a'}


FORMS = {
    **{
        mode: lambda objects, mode=mode: {"dump": tarred(from_a_mac(objects), mode)}
        for mode in ("w", "w:gz", "w:bz2", "w:xz")
    },
    "zip": lambda objects: {"dump.zip": zipped(from_a_mac(objects))},
    "tgz in a zip": lambda objects: {"mail.zip": zipped({"dump.tgz": tarred(from_a_mac(objects))})},
    "json joined by dashes": lambda objects: {
        "all": "---\n" + "\n---\n".join(json.dumps(obj, indent=4) for obj in objects)
    },
    "a warning above": lambda objects: {
        "all": f"Warning: v1beta1 Cluster is deprecated; use v1beta2\n{as_json(objects)}"
    },
    **{
        f"the prompt {prompt} below": lambda objects, prompt=prompt: {"all": f"{as_json(objects)}\n{prompt}\r\n"}
        for prompt in ("$ ", "[me@jump ~]$ ", "root@42 [ ~ ]# ", "me@jump:~/dump$ exit", "PS C:\\Users\\me> ")
    },
    "yaml between remarks": lambda objects: {
        "all": f"Warning: old\n{yaml.safe_dump(as_list(objects))}No resources found\nme@jump:~$\n"
    },
    "yaml list": lambda objects: {"all.yaml": yaml.safe_dump(as_list(objects))},
    "json list": lambda objects: {"all.txt": json.dumps(as_list(objects), indent=4)},
    "compact json": lambda objects: {"all": json.dumps(as_list(objects))},
    "json array": lambda objects: {"all": json.dumps(objects, indent=2)},
    "stream": lambda objects: {"all.log": "# saved by hand\n---\n" + yaml.safe_dump_all(objects) + "---\n"},
    "appended json": lambda objects: {"all": "\n".join(json.dumps(obj, indent=4) for obj in objects)},
    "appended yaml lists": lambda objects: {
        "all": yaml.safe_dump(as_list(objects[:40])) + yaml.safe_dump(as_list(objects[40:]))
    },
    "with its prompt": lambda objects: {
        "paste": "[me@jump ~]$ kubectl get all -A -o yaml\n" + yaml.safe_dump(as_list(objects))
    },
    **{
        f"the command {command} above": lambda objects, command=command: {
            "all": f"{command}\n{as_json(objects)}",
            "again": f"{command}\n{yaml.safe_dump(as_list(objects))}",
        }
        for command in (
            "k get ms -A -o json",
            "\u276f k get ms",
            "(prod) ~/work % oc get all",
            "// saved on Monday",
            "[paris|a] $ k get ms",
        )
    },
    "fenced": lambda objects: {"ticket.md": f"```json\n{json.dumps(as_list(objects), indent=4)}\n```\n"},
    "a file each": lambda objects: {
        f"{obj['kind']}/{number}.yml": yaml.safe_dump(obj) for number, obj in enumerate(objects)
    },
    "twice": lambda objects: {"a.json": json.dumps(as_list(objects)), "b.yaml": yaml.safe_dump(as_list(objects))},
    "powershell 5 yaml": lambda objects: {"all.yaml": windows(yaml.safe_dump(as_list(objects)), "utf-16")},
    "powershell 5 json": lambda objects: {"all.json": windows(json.dumps(as_list(objects), indent=4), "utf-16")},
    "utf-8 with a mark": lambda objects: {"all.json": windows(json.dumps(as_list(objects), indent=4), "utf-8-sig")},
    "gzip": lambda objects: {"all.yaml.gz": gzip.compress(yaml.safe_dump(as_list(objects)).encode())},
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_provisional_finding(objects, read, form):
    result = read(FORMS[form](objects), checks="stale_machinesets")
    assert [(finding["id"], finding["provisional"], finding["steps"]) for finding in result["findings"]] == [
        (STALE, True, [])
    ]
    assert (result["failed"], result["clusters"][0]["control_plane"]["updated"]) == (False, 3)


def test_a_missing_kind_makes_only_its_checks_unknown_and_says_what_to_fetch(objects, read):
    result = read({"all.yaml": yaml.safe_dump_all(obj for obj in objects if obj["kind"] != "VSphereCluster")})
    assert (result["checks"]["duplicate_control_plane"], result["checks"]["stale_machinesets"]) == ("unknown", "found")
    assert result["unknown"]["duplicate_control_plane"] == [
        "The saved files lack vsphereclusters.vmware.infrastructure.cluster.x-k8s.io. "
        "Fetch: kubectl get vsphereclusters.vmware.infrastructure.cluster.x-k8s.io -A -o json"
    ]


def test_a_record_proves_nothing_about_a_file_that_was_not_handed_over(objects, read):
    files = {
        "all.yaml": yaml.safe_dump_all(obj for obj in objects if obj["kind"] != "Machine"),
        "fetched.txt": "fetched machines.cluster.x-k8s.io\n",
    }
    assert read(files)["checks"]["stale_machinesets"] == "unknown"
    assert read(files | {"machines.cluster.x-k8s.io.yaml": ""})["checks"]["stale_machinesets"] == "unknown"


PASTED = """
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: MachineSet
metadata:
  creationTimestamp: 'XXXX-XX-XXT10:00:00Z'
  name: shop-pool-####
  namespace: team
spec:
  clusterName: shop
  replicas: 6
  template:
    spec:
      infrastructureRef:
        apiVersion: infrastructure.cluster.vmware.com/v1beta1
        kind: WCPMachineTemplate    <== look here
        name: shop-pool-a
"""


def test_a_pasted_machine_set_is_a_suspect_and_no_more(read):
    result = read({"paste.txt": PASTED})
    (finding,) = result["findings"]
    assert (finding["provisional"], finding["steps"], result["checks"]["stale_machinesets"]) == (True, [], "unknown")
    assert "6 replicas, which may be live nodes" in finding["evidence"][1]
    assert "kubectl get machines.cluster.x-k8s.io -A -o json" in result["msg"]


@pytest.mark.parametrize(
    ("check", "line"),
    [
        (
            "orphan_addons",
            'I0102 1 hook.go:9] "addonRelease has not been selected after cluster upgrade was triggered"',
        ),
        (
            "duplicate_control_plane",
            'E0102 err="not all control plane machines are owned by this\r\nKubeadmControlPlane"',
        ),
        (
            "stale_machinesets",
            '{"level":"error","err":"failed to retrieve KubeadmConfigTemplate external object","kind":"MachineSet"}',
        ),
        ("vmop_nameservers", 'E0102 err="No nameservers in vmoperator-network-config ConfigMap"'),
        ("ip_capacity", "dial unix /var/run/antrea/cni.sock: connect: no such file or directory"),
    ],
)
def test_a_log_line_points_to_its_check_and_plans_nothing(read, check, line):
    log = f"starting\nkind: of a log\n{line}\n".encode("utf-16")
    (finding,) = read({"manager/0.log": log}, nameservers="10.9.9.9")["findings"]
    assert (finding["id"], finding["steps"], finding["evidence"][0][:14]) == (
        f"known_errors/{check}",
        [],
        "manager/0.log:",
    )


DESCRIBED = "Name:         c-1\nNamespace:    a\nLabels:       <none>\nAPI Version:  cluster.x-k8s.io/v1beta1\nKind:         Machine\n"
BOMB = "apiVersion: v1\nkind: List\na0: &a0 [x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (BOMB, "aliases that expand past the limit"),
        ("apiVersion: v1\nkind: List\nitems: &loop [*loop]\n", "aliases that expand past the limit"),
        ("apiVersion: v1\nkind: List\nitems: " + "[" * 150 + "]" * 150, "nest"),
        ("kind: Event\nmetadata: {name: a}\nmetadata: {name: b}\napiVersion: v1\n", "metadata appears twice at line 3"),
        ('{"apiVersion": "v1", "items": ' + "[" * 50000, "nested deeper"),
        ("apiVersion: v1\nitems:\n- apiVersion: v1\n  kind: Event\n  metadata: {name: a}\n", "cut short"),
        ('{\n "apiVersion": "v1",\n "items": [', "not valid JSON"),
        ("apiVersion: v1\nkind: EventList\nmetadata: {continue: abc}\nitems: []\n", "only the first page"),
        (
            "apiVersion: v1\nkind: Event\nmetadata: {name: a, uid: '1'}\n---\napiVersion: v1\nkind: Event\nmetadata: {name: a, uid: '2'}\n",
            "another UID",
        ),
        ("apiVersion: v1\nkind: Event\nmetadata: !!python/object/apply:os.getpid []\n", "not valid YAML"),
        (gzip.compress(b"apiVersion: v1", mtime=0)[:-6], "is damaged"),
        ('{"format": "vks.remediation snapshot", "schema_version": 7}', "has schema_version 7"),
        (
            "$ k get ev\napiVersion: v1\nkind: Event\nmetadata:\n  name: wrap\nped\n  uid: x\n",
            "at line 7",
        ),
        ("", "holds no Kubernetes objects"),
        (
            DESCRIBED,
            "kubectl describe, which leaves out what the checks need. Save this in its place: kubectl get machine -n a -o json",
        ),
        (zipped({"a.json": "{}"})[:-9], "is damaged"),
        (zipped({str(number): "" for number in range(2001)}), "more than the limit of 2000 files"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "packed",
)
def test_bad_files_are_refused_with_the_cause(read, content, cause):
    result = read({"file": content})
    assert (result["status"], cause in result["msg"]) == ("failed", True), result["msg"]


def test_size_limits(read, monkeypatch, tmp_path):
    monkeypatch.setattr(packed, "MAX_BYTES", 2**20)
    assert "unpacks to more than the limit of 1 MiB" in read({"file": gzip.compress(b"x" * 2**21)})["msg"]
    for pack in (zipped, tarred):
        assert (
            "unpacks to more than the limit"
            in read({"file": pack({"a": b"x" * (2**19 + 1), "b": b"x" * 2**19})})["msg"]
        )
    monkeypatch.setattr(_documents, "MAX_BYTES", 2**20)
    assert "past the limit of 2000 files or 1 MiB" in read({"file": bytes(2**21)})["msg"]
    assert (
        "larger than the limit of 1 MiB"
        in run_module("supervisor_info", tmp_path, snapshot=str(tmp_path / "saved/file"))["msg"]
    )


def test_an_object_of_the_wrong_shape_is_unknown_and_no_crash(objects, read):
    next(obj for obj in objects if obj["kind"] == "MachineSet")["spec"]["template"]["spec"]["infrastructureRef"] = (
        "by hand"
    )
    next(obj for obj in objects if obj["kind"] == "Machine")["status"]["conditions"] = ["by hand"]
    result = read({"all.yaml": yaml.safe_dump_all(objects)})
    assert (result["status"], result["checks"]["stale_machinesets"]) == ("ok", "unknown")


@pytest.mark.parametrize(
    "text",
    [
        "a: &x {b: 1, c: [yes, ~, 0x1f, 1.5, '2', !!str 3]}\nd: {<<: *x, b: 2}\ne: {<<: [{f: 1}, {f: 2, g: 3}]}\n",
        "- &x text\n- *x\n- |\n  two\n  lines\n- ''\n- {}\n- []\n- 1: 2\n",
    ],
)
def test_yaml_is_read_as_pyyaml_reads_it(text):
    assert _documents.parse_document(text, "It") == yaml.safe_load(text)


def test_a_snapshot_masks_an_annotation_that_holds_a_whole_spec(world, module):
    guest = Guest(world, "a", "c")
    annotate(guest.cluster, "cluster.x-k8s.io/conversion-data", '{"spec":{"variables":[{"value":"hunter2"}]}}')
    with gzip.open(module("supervisor_snapshot")["snapshot"], "rt") as file:
        saved = file.read()
    assert ("hunter2" in saved, "conversion-data" in saved, 'clusters.x-k8s.io/revision":"2' in saved) == (
        False,
        True,
        True,
    )


def test_what_is_not_used_is_named(objects, read):
    snapshot = (ROOT / "samples/supervisor.snapshot.json.gz").read_bytes()
    described, beside = read({"site.gz": snapshot, "later.json": as_json(objects), "machine.txt": DESCRIBED})[
        "warnings"
    ]
    assert ("machine.txt is the output of kubectl describe" in described, "later.json" in beside) == (True, True)


@pytest.mark.parametrize(("hours_of_evidence", "severity"), [(0, "warning"), (5, "blocker")])
def test_an_old_dump_without_a_date_does_not_make_a_moving_rollout_stuck(
    world, module, tmp_path, hours_of_evidence, severity
):
    guest = Guest(world, "a", "c").halfway(hours=10)
    set_condition(guest.machines[0], "Ready", since=ago(hours=10 - hours_of_evidence))
    (tmp_path / "dump.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": world.objects}))
    result = module("supervisor_info", snapshot=str(tmp_path / "dump.json"))
    (stall,) = (each for each in result["findings"] if each["link"])
    assert (stall["severity"], stall["provisional"]) == (severity, severity == "warning")
    assert result["clusters"][0]["state"] == ("stuck" if severity == "blocker" else "unknown")


def test_yaml_past_its_own_limit_is_refused_with_the_way_round(objects, read, monkeypatch):
    monkeypatch.setattr(_documents, "MAX_YAML_BYTES", 1000)
    assert "for YAML. Save it with -o json" in read({"file": yaml.safe_dump_all(objects)})["msg"]
    assert read({"file": as_json(objects)})["status"] == "ok"
