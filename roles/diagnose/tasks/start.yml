---
- name: Open the run's folder # noqa: run-once[task]
  vks.remediation.run_start:
    output_dir: "{{ vks_output_dir | default(omit, true) }}"
    ticket: "{{ vks_ticket | default(omit, true) }}"
    purpose: "{{ __vks_purpose | default(omit) }}"
  run_once: true
  register: __vks_run
