---
- name: Start the run
  ansible.builtin.import_tasks: start.yml

- name: Scan the Supervisor
  vks.remediation.supervisor_info:
  module_defaults:
    vks.remediation.supervisor_info: "{{ lookup('vks.remediation.options', 'supervisor_info') }}"
  delegate_to: localhost
  become: false
  vars:
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    ansible_pipelining: true
  register: vks_diagnosis

- name: Review the fleet
  ansible.builtin.import_tasks: review.yml
