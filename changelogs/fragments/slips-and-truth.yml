---
minor_changes:
  - Added ``vks_dry_run``, ``vks_strict``, ``vks_other_variables`` and ``vks_scan_timeout``.
  - A plan carries its scope, ticket and backup namespace. Hosts outside it have the status ``skipped``.
  - Added the option aliases ``verify_ssl``, ``ssl_ca_cert``, ``cert_file`` and ``key_file``.
bugfixes:
  - A list that was cut at a space and an entry of ``vks_ignore`` that can match nothing
    stop a real run.
  - An inventory that did not load, or a ``--limit`` that leaves no host, is an error.
  - A kubeconfig's ``as`` is honoured.
  - A half-applied fix is ``failed``, and ``changed`` and each step's ``done`` are right after any failure.
  - A scan's report, or a plan that a restore has undone, no longer counts as an approved plan.
  - restore - leaves paused clusters alone, and does not narrow a pod range that is in use.
security_fixes:
  - supervisor_snapshot - masks Cluster API's annotations that can hold a whole spec. Treat older snapshots as holding cluster variables.
