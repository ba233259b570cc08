---
- name: Delete CNI add-on releases that a deleted KubernetesRelease left behind
  vks.remediation.orphan_addons:
  module_defaults:
    vks.remediation.orphan_addons: "{{ lookup('vks.remediation.options', 'orphan_addons') }}"
  delegate_to: localhost
  become: false
  vars:
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    ansible_pipelining: true
  when: __vks_review.fixes is not defined or 'orphan_addons' in __vks_review.fixes.get(inventory_hostname, [])
  register: vks_orphan_addons
