---
- name: Compare the Supervisors and choose the batches # noqa: run-once[task]
  vks.remediation.run_review:
    run_dir: "{{ __vks_run.run_dir }}"
  run_once: true
  register: __vks_review
