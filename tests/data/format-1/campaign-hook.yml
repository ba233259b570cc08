- name: Tell
  ansible.builtin.debug:
    var: vks_event.text
