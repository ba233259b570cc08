---
- name: Open the run's folder # noqa: run-once[task]
  vks.remediation.run_start:
    output_dir: "{{ vks_output_dir | default(omit, true) }}"
    purpose: "{{ __vks_purpose | default(omit) }}"
  run_once: true
  when: lookup('vks.remediation.fleet', 'too_old') | length == 0
  register: __vks_run
  failed_when: false

# A run_once task that fails is counted for the first host alone.
- name: Stop if the run cannot start
  ansible.builtin.fail:
    msg: "{{ lookup('vks.remediation.fleet', 'too_old') or __vks_run.msg }}"
  when: __vks_run.run_dir is not defined
