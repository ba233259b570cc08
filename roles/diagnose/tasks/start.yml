---
# In a task of its own, since Ansible loads an action before it looks at the condition.
- name: Stop on an Ansible or a Python that is too old # noqa: run-once[task]
  ansible.builtin.fail:
    msg: "{{ lookup('vks.remediation.fleet', 'too_old') }}"
  run_once: true
  when: lookup('vks.remediation.fleet', 'too_old') | length > 0

- name: Open the run's folder # noqa: run-once[task]
  vks.remediation.run_start:
    output_dir: "{{ vks_output_dir | default(omit, true) }}"
  run_once: true
  register: __vks_run
  failed_when: false

# A run_once task that fails is counted for the first host alone.
- name: Stop if the run cannot start
  ansible.builtin.fail:
    msg: "{{ __vks_run.msg }}"
  when: __vks_run.run_dir is not defined
