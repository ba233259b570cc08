---
# An on_event hook for a webhook that takes {"text": ...}. webhook_url is your own variable.
- name: Post the event
  ansible.builtin.uri:
    url: "{{ webhook_url }}"
    method: POST
    body_format: json
    body:
      text: "{{ vks_event.campaign }}: {{ vks_event.text }}"
    headers:
      # An event can come twice, and then has the same key.
      Idempotency-Key: "{{ vks_event.key }}"
    status_code: [200, 201, 202, 204]
  # The URL is a credential.
  no_log: true
