---
- name: Make one pass of an upgrade campaign
  hosts: "{{ lookup('vks.remediation.fleet', 'all') }}"
  gather_facts: false
  strategy: linear
  vars:
    __vks_purpose: campaign
  tasks:
    - name: Start the run
      ansible.builtin.import_role:
        name: vks.remediation.diagnose
        tasks_from: start

    - name: Make the pass
      module_defaults:
        vks.remediation.campaign_step:
          run_dir: "{{ __vks_run.run_dir }}"
      block:
        - name: Load the campaign # noqa: run-once[task]
          vks.remediation.campaign_step:
            step: open
          run_once: true
          register: __vks_opened

        - name: Read the Supervisor
          vks.remediation.campaign_step:
            step: observe

        - name: Decide, and save what is intended # noqa: run-once[task]
          vks.remediation.campaign_step:
            step: decide
          run_once: true
          when: __vks_opened.goes_on
          register: __vks_decided

        - name: Act
          ansible.builtin.include_tasks: tasks/campaign_act.yml
          when: __vks_decided.goes_on | default(false)

    - name: Report
      ansible.builtin.import_role:
        name: vks.remediation.report
