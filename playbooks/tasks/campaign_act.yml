---
- name: Run the hooks before and after a cluster
  ansible.builtin.include_tasks: campaign_hook.yml
  loop: "{{ __vks_decided.hooks[inventory_hostname] | default([]) }}"
  loop_control:
    loop_var: __vks_call
    label: "{{ __vks_call.hook }} {{ __vks_call.event.namespace }}/{{ __vks_call.event.cluster }}"

- name: Save the hooks' results, and renew the lock # noqa: run-once[task]
  vks.remediation.campaign_step:
    step: confirm
  run_once: true
  register: __vks_confirmed

- name: Start upgrades, and apply fixes
  vks.remediation.campaign_step:
    step: act
  when: inventory_hostname in __vks_confirmed.acting

- name: Save what was done # noqa: run-once[task]
  vks.remediation.campaign_step:
    step: save
  run_once: true
  register: __vks_saved

- name: Run the hook for each event
  ansible.builtin.include_tasks: campaign_hook.yml
  loop: "{{ __vks_saved.hooks[inventory_hostname] | default([]) }}"
  loop_control:
    loop_var: __vks_call
    label: "{{ __vks_call.event.type }}"

- name: Release the lock # noqa: run-once[task]
  vks.remediation.campaign_step:
    step: close
  run_once: true
  when: __vks_saved.goes_on
