import json


def shape(organization, name):
    """Each node's successors, and the approval's time-out."""
    nodes = organization.awx.all(organization.get("workflow_job_templates", name)["related"]["workflow_nodes"])
    names = {node["id"]: node["identifier"] for node in nodes}
    return {
        node["identifier"]: (
            [names[each] for each in node["always_nodes"] + node["success_nodes"]],
            node["summary_fields"]["unified_job_template"].get("timeout"),
        )
        for node in nodes
    }


def test_a_rerun_changes_nothing(set_up):
    assert shape(set_up, "VKS remediation") == {
        "plan": (["approve"], None), "approve": (["apply"], 86400), "apply": ([], None),
    }  # fmt: skip
    assert set_up.set_up(**set_up.first_variables) == 0, set_up.output


def test_a_second_organization_from_a_dry_run_to_a_mended_workflow(set_up, organizations, awx):
    other = organizations()
    other.credential("vCenter", "vmware", host="127.0.0.1", username="reader", password="unused")
    given = other.first_variables | {
        "vks_awx_image": "images.invalid/vks:1", "vks_awx_vcenter_credential": "vCenter", "vks_awx_ca_cert": "A CA",
        "vks_awx_nightly_hour": 2, "vks_awx_timezone": "Europe/Paris", "vks_awx_slices": 2, "vks_awx_approval_hours": 4,
        "vks_awx_backup_namespace": "backups",
    }  # fmt: skip
    assert other.set_up("--check", **given)
    assert awx.all("unified_job_templates", organization=other.id) == []
    other.set_up(**given)
    awx.call(
        "PATCH",
        (schedule := awx.one(other.get("job_templates", "VKS nightly")["related"]["schedules"]))["url"],
        {"enabled": False},
    )
    whole = shape(other, "VKS upgrade night")
    assert whole == {"readiness": (["approve"], None), "approve": (["upgrade"], 4 * 3600), "upgrade": ([], None)}

    variables = {"vks_backup_namespace": "backups", "vks_stuck_after": 900}
    other.change("VKS plan", forks=7, extra_vars=json.dumps(variables))
    nodes = other.get("workflow_job_templates", "VKS upgrade night")["related"]["workflow_nodes"]
    awx.call("DELETE", awx.one(nodes, identifier="readiness")["url"])
    awx.post(
        awx.one(nodes, identifier="approve")["related"]["success_nodes"],
        id=awx.one(nodes, identifier="upgrade")["id"],
        disassociate=True,
    )
    assert other.set_up("--check") and len(awx.all(nodes)) == 2
    assert other.set_up(vks_awx_password="another") == 2, other.output

    plan, login = other.get("job_templates", "VKS plan"), other.get("credentials", "VKS Supervisor login")
    assert shape(other, "VKS upgrade night") == whole
    assert (plan["forks"], plan["job_slice_count"], json.loads(plan["extra_vars"])) == (7, 2, variables)
    assert {each["id"] for each in plan["summary_fields"]["credentials"]} == {
        login["id"],
        other.get("credentials", "vCenter")["id"],
    }
    assert (plan["inventory"], plan["summary_fields"]["execution_environment"]["image"]) == (
        other.inventory["id"],
        "images.invalid/vks:1",
    )
    assert login["inputs"]["ca_cert"] == "A CA"
    assert login["modified"] > plan["created"]
    assert awx.call("GET", schedule["url"])["rrule"].startswith("DTSTART;TZID=Europe/Paris:20260101T02")
    assert other.get("job_templates", "VKS apply")["job_slice_count"] == 1
