---
# What setup.yml makes. No question has a default, since a default would stand in for the inventory's value.
scope_questions:
  - {variable: vks_survey_clusters, question_name: "vks_clusters: only these, as namespace/name", type: textarea, required: false}
  - {variable: vks_survey_namespaces, question_name: "vks_namespaces: only these", type: text, required: false}
  - {variable: vks_survey_checks, question_name: "vks_checks: only these", type: text, required: false}
common_questions:
  - {variable: vks_survey_ignore, question_name: "vks_ignore: more findings to leave alone", type: textarea, required: false}
  - {variable: vks_survey_ticket, question_name: "vks_ticket: change ticket", type: text, required: false}
consent_questions:
  - {variable: vks_survey_accept, question_name: "vks_accept: consent tokens from an earlier job", type: textarea, required: false}
fix_questions:
  - {variable: vks_survey_nameservers, question_name: "vks_nameservers: to write where none is usable", type: text, required: false}
  - {variable: vks_survey_retire, question_name: "vks_retire: clusters whose stale set gives up its nodes one at a time", type: text, required: false}
  - {variable: vks_survey_make_room, question_name: "vks_make_room: pools that may run smaller (YAML)", type: textarea, required: false}
  - {variable: vks_survey_no_surge, question_name: "vks_no_surge: clusters to roll without surge", type: text, required: false}
  - {variable: vks_survey_add_addresses, question_name: "vks_add_addresses: ranges to append in vCenter (YAML)", type: textarea, required: false}
  - {variable: vks_survey_widen_cidrs, question_name: "vks_widen_cidrs: wider pod or service ranges (YAML)", type: textarea, required: false}
  - {variable: vks_survey_max_deletions, question_name: "vks_max_deletions: on one Supervisor", type: integer, required: false, min: 0, max: 10000}
window_questions:
  - {variable: vks_survey_serial, question_name: "vks_serial: batch sizes, such as 1, 25%", type: text, required: false}
  - variable: vks_survey_wait_for_upgrade
    question_name: "vks_wait_for_upgrade: stay until the upgrades are through"
    type: multiplechoice
    choices: [disabled, enabled]
    required: false
  - {variable: vks_survey_wait_timeout, question_name: "vks_wait_timeout: seconds for any one wait", type: integer, required: false, min: 1, max: 86400}
upgrade_questions:
  - {variable: vks_survey_target_version, question_name: "vks_target_version: such as v1.34, or next", type: text, required: true}
  - {variable: vks_survey_clusters, question_name: "vks_clusters: as namespace/name in their order, or */* for all", type: textarea, required: true}
  - {variable: vks_survey_waves, question_name: "vks_waves: clusters in each wave, such as 1, 25%", type: text, required: false}
  - {variable: vks_survey_start_until, question_name: "vks_start_until: date and time with a zone", type: text, required: false}
  - variable: vks_survey_guests
    question_name: "vks_guests: how to read the guest clusters"
    type: multiplechoice
    choices: [auto, login, secret, none]
    required: false
  - {variable: vks_survey_wait_timeout, question_name: "vks_wait_timeout: seconds for one wave", type: integer, required: false, min: 1, max: 86400}
restore_questions:
  - {variable: vks_survey_restore_from, question_name: "vks_restore_from: id of the run to undo", type: text, required: true}
campaign_questions:
  - {variable: vks_survey_command, question_name: "vks_command: replan takes a changed file", type: multiplechoice, choices: [start, replan], required: true}
command_questions:
  - variable: vks_survey_command
    question_name: "vks_command: for the campaign"
    type: multiplechoice
    choices: [pause, resume, approve, skip, abort, replan]
    required: true
  - {variable: vks_survey_clusters, question_name: "vks_clusters: for skip, those to leave out", type: textarea, required: false}

workflows:
  - name: VKS campaign
    first: {identifier: plan, template: VKS campaign plan}
    last: {identifier: start, template: VKS campaign start}
    questions: "{{ campaign_questions }}"
  - name: VKS remediation
    first: {identifier: plan, template: VKS plan}
    last: {identifier: apply, template: VKS apply}
    questions: "{{ scope_questions + fix_questions + consent_questions + window_questions + common_questions }}"
  - name: VKS upgrade night
    first: {identifier: readiness, template: VKS readiness}
    last: {identifier: upgrade, template: VKS upgrade}
    questions: "{{ upgrade_questions + consent_questions + common_questions }}"

templates:
  - name: VKS preflight
    playbook: playbooks/preflight.yml
    job_type: run
    can_be_sliced: true
    questions: "{{ scope_questions + common_questions }}"
  # Fact storage is what takes the baseline from one night to the next.
  - name: VKS nightly
    playbook: playbooks/preflight.yml
    job_type: run
    can_be_sliced: true
    use_fact_cache: true
    extra_vars: {vks_baseline: latest, vks_fail_on: new}
  - name: VKS plan
    playbook: playbooks/remediate.yml
    job_type: check
    can_be_sliced: true
    has_backups: true
    questions: "{{ scope_questions + fix_questions + consent_questions + common_questions }}"
  # It takes its variables from the workflow, and refuses to run without the plan job's artifact.
  - name: VKS apply
    playbook: playbooks/remediate.yml
    job_type: run
    has_backups: true
    extra_vars: {vks_require_plan: true}
  - name: VKS readiness
    playbook: playbooks/upgrade.yml
    job_type: check
    has_backups: true
    questions: "{{ upgrade_questions + consent_questions + common_questions }}"
  - name: VKS upgrade
    playbook: playbooks/upgrade.yml
    job_type: run
    has_backups: true
    extra_vars: {vks_require_plan: true}
  - name: VKS restore
    playbook: playbooks/restore.yml
    job_type: check
    ask_job_type: true
    has_backups: true
    questions: "{{ restore_questions + scope_questions + consent_questions + common_questions }}"
  - name: VKS campaign plan
    playbook: playbooks/campaign.yml
    job_type: check
    has_backups: true
  - name: VKS campaign start
    playbook: playbooks/campaign.yml
    job_type: run
    has_backups: true
    extra_vars: {vks_require_plan: true}
  - name: VKS campaign pass
    playbook: playbooks/campaign.yml
    job_type: run
    has_backups: true
  - name: VKS campaign command
    playbook: playbooks/campaign.yml
    job_type: run
    has_backups: true
    questions: "{{ command_questions }}"
