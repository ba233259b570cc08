---
- name: Size each cluster's pod range and node network for an upgrade
  vks.remediation.ip_capacity:
  module_defaults:
    vks.remediation.ip_capacity: "{{ lookup('vks.remediation.options', 'ip_capacity') }}"
  delegate_to: localhost
  become: false
  vars:
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    ansible_pipelining: true
  when: __vks_review.fixes is not defined or 'ip_capacity' in __vks_review.fixes.get(inventory_hostname, [])
  register: vks_ip_capacity
