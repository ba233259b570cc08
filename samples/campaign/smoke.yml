---
# An after_cluster hook. smoke_url is your own variable, and may use vks_event, as in
# smoke_url: "https://{{ vks_event.cluster }}.apps.example.com/healthz"
- name: See that the cluster's application answers
  ansible.builtin.uri:
    url: "{{ smoke_url }}"
  register: smoke_answer
  until: smoke_answer.status == 200
  retries: "{{ smoke_retries | default(5) }}"
  delay: "{{ smoke_delay | default(10) }}"
