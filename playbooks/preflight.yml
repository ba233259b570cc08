---
- name: Scan every Supervisor, and fail on a blocker
  hosts: "{{ lookup('vks.remediation.fleet', 'all') }}"
  gather_facts: false
  strategy: linear
  vars:
    __vks_purpose: preflight
  roles:
    - vks.remediation.diagnose
    - vks.remediation.report
