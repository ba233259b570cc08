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
      register: vks_cluster_upgrade
      ignore_errors: true

    - name: Give each host the result
      ansible.builtin.set_fact:
        vks_cluster_upgrade: "{{ hostvars[__vks_fleet[0]].vks_cluster_upgrade }}"
      when: inventory_hostname != __vks_fleet[0]

- name: Leave the upgrade
  ansible.builtin.set_fact:
    __vks_upgrading: false

- name: Fail if the upgrade did
  ansible.builtin.fail:
    msg: "{{ vks_cluster_upgrade.msg }}"
  when: vks_cluster_upgrade is failed
