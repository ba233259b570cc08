---
requires_ansible: ">=2.16.0"
action_groups:
  supervisor:
    - duplicate_control_plane
    - ip_capacity
    - orphan_addons
    - restore
    - stale_machinesets
    - supervisor_info
    - supervisor_snapshot
    - upgrade_wait
    - vmop_nameservers
