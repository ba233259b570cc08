---
- name: Start the restore
  hosts: "{{ lookup('vks.remediation.fleet', 'all') }}"
  gather_facts: false
  strategy: linear
  vars:
    __vks_purpose: restore
  tasks:
    - name: Start the run
      ansible.builtin.import_role:
        name: vks.remediation.diagnose
        tasks_from: start

    - name: Find what there is to undo
      vks.remediation.restore:
      module_defaults:
        vks.remediation.restore: "{{ lookup('vks.remediation.options', 'restore') | combine({'internal': {'scan_only': true}}, recursive=true) }}"
      delegate_to: localhost
      become: false
      vars:
        ansible_connection: local
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
        ansible_pipelining: true

    - name: Review the fleet
      ansible.builtin.import_role:
        name: vks.remediation.diagnose
        tasks_from: review

- name: Undo, a batch at a time
  hosts: "{{ lookup('vks.remediation.fleet', 'to_fix') }}"
  serial: "{{ lookup('vks.remediation.fleet', 'serial') }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Restore this batch
      block:
        - name: Undo the run's writes
          vks.remediation.restore:
          module_defaults:
            vks.remediation.restore: "{{ lookup('vks.remediation.options', 'restore') }}"
          delegate_to: localhost
          become: false
          vars:
            ansible_connection: local
            ansible_python_interpreter: "{{ ansible_playbook_python }}"
            ansible_pipelining: true
      rescue:
        - name: Go on to the report
          ansible.builtin.debug:
            msg: A task died. The report says how far this Supervisor got.

- name: Report
  hosts: "{{ lookup('vks.remediation.fleet', 'all') }}"
  gather_facts: false
  strategy: linear
  roles:
    - vks.remediation.report
