---
- name: Point a Cluster back at its control plane and delete the duplicates
  vks.remediation.duplicate_control_plane:
  module_defaults:
    vks.remediation.duplicate_control_plane: "{{ lookup('vks.remediation.options', 'duplicate_control_plane') }}"
  delegate_to: localhost
  become: false
  vars:
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    ansible_pipelining: true
  when: __vks_review.fixes is not defined or 'duplicate_control_plane' in __vks_review.fixes.get(inventory_hostname, [])
  register: vks_duplicate_control_plane
