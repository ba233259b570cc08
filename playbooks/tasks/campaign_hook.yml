---
- name: Run one hook
  block:
    - name: Include its tasks
      ansible.builtin.include_tasks:
        file: "{{ __vks_call.file }}"
        apply:
          delegate_to: localhost
      vars:
        vks_event: "{{ __vks_call.event }}"

    - name: Note that it passed
      vks.remediation.campaign_step:
        step: hook
        call: "{{ __vks_call }}"
  rescue:
    - name: Note that it failed
      vks.remediation.campaign_step:
        step: hook
        call: "{{ __vks_call }}"
        error: >-
          {{ ansible_failed_task.name | default('') }}:
          {{ '(no_log)' if ansible_failed_task.no_log | default(false) else ansible_failed_result.msg | default('') }}
