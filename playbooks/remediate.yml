---
- name: Scan every Supervisor
  hosts: "{{ lookup('vks.remediation.fleet', 'all') }}"
  gather_facts: false
  strategy: linear
  vars:
    __vks_purpose: remediate
  roles:
    - vks.remediation.diagnose

- name: Fix, a batch at a time
  hosts: "{{ lookup('vks.remediation.fleet', 'to_fix') }}"
  serial: "{{ lookup('vks.remediation.fleet', 'serial') }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Fix this batch
      block:
        - name: Run the fixes that the scan calls for
          ansible.builtin.include_role:
            name: "vks.remediation.{{ __vks_fix }}"
            rolespec_validate: false
          loop: "{{ __vks_review.fixes[inventory_hostname] }}"
          loop_control:
            loop_var: __vks_fix

        - name: Wait for the repaired clusters to finish their upgrade
          vks.remediation.upgrade_wait:
          module_defaults:
            vks.remediation.upgrade_wait: "{{ lookup('vks.remediation.options', 'upgrade_wait') }}"
          when: lookup('vks.remediation.fleet', 'is_set', 'wait_for_upgrade')

        - name: Give the pools that made room their size back
          ansible.builtin.include_role:
            name: vks.remediation.ip_capacity
          when:
            - lookup('vks.remediation.fleet', 'is_set', 'wait_for_upgrade')
            - lookup('vks.remediation.fleet', 'is_set', 'make_room')
            - not __vks_run.check_mode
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
