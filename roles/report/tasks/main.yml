---
- name: Write the report # noqa: run-once[task]
  vks.remediation.report:
    run_dir: "{{ __vks_run.run_dir | default(undef('The role report needs the role diagnose before it.')) }}"
  run_once: true
  register: vks_report

- name: Hand the result to the next job of a workflow # noqa: run-once[task]
  ansible.builtin.set_stats:
    data: "{{ vks_report.artifacts }}"
    aggregate: false
  run_once: true

- name: Fail the run if it had problems # noqa: run-once[task]
  ansible.builtin.fail:
    msg: "{{ vks_report.problems[:20] }}"
  run_once: true
  when: not vks_report.passed
