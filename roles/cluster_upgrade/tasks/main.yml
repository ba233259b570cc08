---
# run_once would act for the whole batch, also for a host that a condition skips.
- name: Take part in the upgrade
  ansible.builtin.set_fact:
    __vks_upgrading: true

- name: Upgrade, on behalf of the hosts that take part
  vars:
    __vks_fleet: "{{ lookup('vks.remediation.fleet', 'upgrading') }}"
  block:
    - name: Upgrade the clusters that are ready, a wave at a time
      vks.remediation.cluster_upgrade:
        supervisors: "{{ __vks_fleet }}"
      when: inventory_hostname == __vks_fleet[0]
      register: __vks_upgrade
      changed_when: false
      failed_when: false

    - name: Hand each host the result
      ansible.builtin.set_fact:
        __vks_upgraded: "{{ hostvars[__vks_fleet[0]].__vks_upgrade }}"

- name: Leave the upgrade
  ansible.builtin.set_fact:
    __vks_upgrading: false

- name: Count the upgrade where it happened
  vks.remediation.upgrade_result:
    result: "{{ __vks_upgraded }}"
  register: vks_cluster_upgrade
