---
- name: Save a snapshot of every Supervisor
  hosts: "{{ lookup('vks.remediation.fleet', 'all') }}"
  gather_facts: false
  strategy: linear
  vars:
    __vks_purpose: collect
  tasks:
    - name: Start the run
      ansible.builtin.import_role:
        name: vks.remediation.diagnose
        tasks_from: start

    - name: Read and save the Supervisor's objects
      vks.remediation.supervisor_snapshot:
      module_defaults:
        vks.remediation.supervisor_snapshot: "{{ lookup('vks.remediation.options', 'supervisor_snapshot') }}"
      delegate_to: localhost
      become: false
      vars:
        ansible_connection: local
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
        ansible_pipelining: true

    - name: Report
      ansible.builtin.import_role:
        name: vks.remediation.report
