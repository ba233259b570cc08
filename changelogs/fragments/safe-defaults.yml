---
breaking_changes:
  - Any ``vks_*`` variable that is not the collection's stops a real run. List your own in ``vks_other_variables``.
  - An empty scope, target, plan, limit or ``vks_dry_run``, such as ``-e vks_clusters=$UNSET``, or empty text for
    ``vks_ignore``, stops a real run. Leave the variable unset, or say ``'*'`` for all clusters. In AWX, run ``awx/setup.yml`` again.
  - A cluster name without its namespace stops a real run where it fits several clusters. Write ``namespace/cluster`` or
    ``supervisor/namespace/cluster``.
  - An entry of ``vks_ignore`` that matches nothing, and is close to something that the run would write, stops a real run. Correct or remove it.
  - Two hosts that are one Supervisor under two addresses stop a real run. Keep one.
  - "``vks_strict`` now makes an input error fail a run that only reads. Real runs no longer need it; remove it where a scan should go on."
  - A plan expires after 14 days, and one that was made from input with errors cannot be applied. Plan again, or set ``vks_plan_max_age``.
  - A variable that would loosen a plan is refused, and an approved write that cannot be attempted fails the run. Give such variables when you plan.
  - With ``vks_target_version``, guests are read by default, and a guest that cannot be read makes the verdict ``unknown``. Give a way in (a password,
    the guests' contexts, ``vks_guest_kubeconfigs`` or ``vks_guests=secret``), or accept the risk with ``vks_guests=off``.
  - Readiness is ``no_go`` for paused parts, ``OnDelete`` pools, pools outside the topology, hooks, a TanzuKubernetesCluster past 1.32, and while the
    Supervisor or VKS is upgraded. Follow each next step; a hook whose owner lets go by itself goes into ``vks_ignore``. Apply ``rbac/read-only.yml``
    again, since it now lists nodes.
  - No upgrade starts while a Supervisor in scope cannot be read, or before the canary has arrived. Leave that Supervisor out with ``--limit``, or the
    canary out of the scope.
  - An upgrade does not start on a bare token that ends before ``vks_wait_timeout``. Log in again, or give a password.
  - "``vks_baseline=latest`` compares only with runs that had a baseline and watched at least as much, and such a run alone replaces the metrics
    file. Run the nightly command unchanged; after narrowing it, delete the metrics file once."
  - A given CA is used although ``VMWARE_VALIDATE_CERTS`` or ``K8S_AUTH_VERIFY_SSL`` is false. If that CA is wrong, correct it.
minor_changes:
  - Added ``vks_plan_max_age``, ``vks_guests=auto``, and ``{id, until, reason}`` as an entry of ``vks_ignore``.
  - The summary's last command is never a consent, and ``vks_retire`` gets a command of its own.
  - A login that ends is renewed from a password, an exec plugin or a ``tokenFile``.
bugfixes:
  - cluster_upgrade - the role leaves a host alone that Ansible skips, and ``next`` takes no second minor for a cluster that was started by hand.
  - Readiness is no longer ``no_go`` for a budget in a pool with a drain timeout, or for a dead webhook that selects nothing.
  - A refused password is sent once in a run, and a server error at the login is not taken for a wrong password.
  - A write whose result could not be read back is reported as ``uncertain``, and counts as changed.
  - The DNS write in vCenter keeps the fields that 9.1 would reset. One Supervisor's error no longer fails vCenter's whole listing.
security_fixes:
  - Passwords, tokens and keys that a server quotes are masked in every output and in snapshots. Treat older reports and snapshots as holding them.
  - Text from a server is never offered as a command to copy.
