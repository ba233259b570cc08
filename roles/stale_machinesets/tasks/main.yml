---
- name: Delete old MachineSets whose template is gone
  vks.remediation.stale_machinesets:
  module_defaults:
    vks.remediation.stale_machinesets: "{{ lookup('vks.remediation.options', 'stale_machinesets') }}"
  delegate_to: localhost
  become: false
  vars:
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    ansible_pipelining: true
  when: __vks_review.fixes is not defined or 'stale_machinesets' in __vks_review.fixes.get(inventory_hostname, [])
  register: vks_stale_machinesets
