---
major_changes:
  - The new playbook ``campaign.yml`` takes a fleet up several minor versions, in stages and maintenance windows, under one approval. It fixes the stalls
    that its file allows. Apply ``rbac/remediate.yml`` and ``rbac/guest.yml`` again, and run ``awx/setup.yml`` again for its templates.
minor_changes:
  - "``upgrade.yml`` checks the clusters that it has upgraded again before each start, waits out an outage, and keeps a report up to date while it runs."
  - With ``vks_clusters=NAMESPACE/NAME``, a run reads that namespace, and the whole Supervisor only where a safety check needs it.
  - Any prompt or command around pasted kubectl output is skipped.
breaking_changes:
  - A cluster that is past ``vks_target_version`` is now ``done``, and no longer ``no_go``.
  - "``upgrade.yml`` exits with 0 when ``vks_start_until`` passes during the run. To see whether clusters are left, read the report's findings."
  - A saved YAML file may have at most 32 MiB. Save larger ones with ``-o json``.
  - The module options that only the roles passed are gone (``batch``, ``working_dir``, ``slips``, ``scratch_dir``, ``scan_only``, ``pinned_releases``,
    ``pinned_waves``, and ``purpose`` of ``run_start``). If your own tasks set one, remove it, and use the lookup ``vks.remediation.options``.
