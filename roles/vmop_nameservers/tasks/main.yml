---
- name: Give VM Operator usable nameservers
  vks.remediation.vmop_nameservers:
  module_defaults:
    vks.remediation.vmop_nameservers: "{{ lookup('vks.remediation.options', 'vmop_nameservers') }}"
  delegate_to: localhost
  become: false
  vars:
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    ansible_pipelining: true
  when: __vks_review.fixes is not defined or 'vmop_nameservers' in __vks_review.fixes.get(inventory_hostname, [])
  register: vks_vmop_nameservers
