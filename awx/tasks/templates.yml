---
- name: Define the job templates
  awx.awx.job_template:
    name: "{{ item.name }}"
    organization: "{{ organization }}"
    project: "{{ project }}"
    inventory: "{{ ids.inventory | default(existing.inventory | default(earlier.inventory, true) | string) }}"
    credentials: "{{ kept_credentials | map(attribute='id') | map('string') + [made_login.id | string] + ([ids.vcenter] if 'vcenter' in ids else []) }}"
    execution_environment: "{{ made_image.id | default(environment_name or existing.execution_environment | default(none) or '') | string or omit }}"
    use_fact_cache: "{{ item.use_fact_cache | default(omit) }}"
    playbook: "{{ item.playbook }}"
    job_type: "{{ item.job_type }}"
    ask_job_type_on_launch: "{{ item.ask_job_type | default(false) }}"
    ask_limit_on_launch: true
    diff_mode: true
    forks: "{{ existing.forks | default(20) }}"
    job_slice_count: "{{ vks_awx_slices | default(omit) if 'can_be_sliced' in item else omit }}"
    extra_vars: >-
      {{ {} | combine(
        {'vks_backup_namespace': 'vks-remediation'} if 'has_backups' in item else {},
        (templates_now[item.name].extra_vars | default('') | from_yaml) or {},
        {'vks_backup_namespace': vks_awx_backup_namespace} if 'has_backups' in item and vks_awx_backup_namespace is defined else {},
        item.extra_vars | default({})) }}
    survey_enabled: "{{ 'questions' in item }}"
    survey_spec: "{{ {'name': item.name, 'description': '', 'spec': item.questions} if 'questions' in item else omit }}"
  vars:
    existing: "{{ templates_now[item.name] | default(earlier) }}"
    # A template takes one credential of each type.
    kept_credentials: >-
      {{ (query(api, existing.related.credentials) if existing else []) | rejectattr('credential_type', 'eq', made_type.id)
        | rejectattr('kind', 'eq', 'vmware' if 'vcenter' in ids else '') }}
  loop: "{{ templates }}"
  loop_control:
    label: "{{ item.name }}"
  register: made_templates

- name: Define the workflows
  awx.awx.workflow_job_template:
    name: "{{ item.name }}"
    organization: "{{ organization }}"
    ask_limit_on_launch: true
    survey_enabled: true
    survey_spec:
      name: "{{ item.name }}"
      description: ""
      spec: "{{ item.questions }}"
  loop: "{{ workflows }}"
  loop_control:
    label: "{{ item.name }}"
  register: made_workflows

- name: Schedule the nightly run, and fill the workflows
  when: (made_templates.results + made_workflows.results) | rejectattr('id', 'defined') | length == 0
  module_defaults:
    awx.awx.workflow_job_template_node:
      organization: "{{ organization }}"
      lookup_organization: "{{ organization }}"
  block:
    - name: Schedule the nightly run
      awx.awx.schedule:
        name: Every night
        organization: "{{ organization }}"
        unified_job_template: VKS nightly
        rrule: "DTSTART;TZID={{ zone }}:20260101T{{ '%02d' % (hour | int) }}0000 RRULE:FREQ=DAILY;INTERVAL=1"
      vars:
        existing: >-
          {{ (query(api, templates_now['VKS nightly'].related.schedules, query_params={'name': 'Every night'})
            if 'VKS nightly' in templates_now else []) | first | default({}) }}
        hour: "{{ vks_awx_nightly_hour | default(existing.rrule | default('') | regex_findall('[0-9]T([0-9][0-9])') | first) }}"
        zone: "{{ vks_awx_timezone | default(existing.timezone) | default('UTC', true) }}"
      when: vks_awx_nightly_hour is defined or (vks_awx_timezone is defined and existing | length > 0)

    - name: Schedule the campaign's passes
      awx.awx.schedule:
        name: Passes
        organization: "{{ organization }}"
        unified_job_template: VKS campaign pass
        rrule: "DTSTART;TZID=UTC:{{ now(utc=true, fmt='%Y%m') }}01T000000 RRULE:FREQ=MINUTELY;INTERVAL={{ vks_awx_pass_minutes | int or 10 }}"
        enabled: "{{ vks_awx_pass_minutes | int > 0 }}"
      when: vks_awx_pass_minutes is defined

    - name: Add the jobs
      awx.awx.workflow_job_template_node:
        workflow_job_template: "{{ item.0.name }}"
        identifier: "{{ item.0[item.1].identifier }}"
        unified_job_template: "{{ item.0[item.1].template }}"
      loop: "{{ workflows | product(['first', 'last']) }}"
      loop_control:
        label: "{{ item.0[item.1].template }}"
      register: made_jobs

    - name: Add the approvals
      awx.awx.workflow_job_template_node:
        workflow_job_template: "{{ item.item.name }}"
        identifier: approve
        approval_node:
          name: Approve the plan
          description: Read the first job's output. Only the steps in it will run.
          timeout: "{{ (vks_awx_approval_hours | int * 3600 if vks_awx_approval_hours is defined else existing.timeout | default(86400, true)) | int }}"
      vars:
        nodes: "{{ query(api, 'workflow_job_template_nodes', query_params={'workflow_job_template': item.id, 'identifier': 'approve'}) }}"
        existing: "{{ nodes[0].summary_fields.unified_job_template | default({}) }}"
      loop: "{{ made_workflows.results }}"
      loop_control:
        label: "{{ item.item.name }}"
      register: made_approvals

    # In the task above, the module would also try to link the approval's template.
    # One unreachable Supervisor fails the plan job. The approver decides whether the others go ahead.
    - name: Link them
      awx.awx.workflow_job_template_node:
        workflow_job_template: "{{ item.0.name }}"
        identifier: "{{ item.0.first.identifier if item.1 == 'plan' else 'approve' }}"
        always_nodes: "{{ ['approve'] if item.1 == 'plan' else omit }}"
        success_nodes: "{{ omit if item.1 == 'plan' else [item.0.last.identifier] }}"
      loop: "{{ workflows | product(['plan', 'approval']) }}"
      loop_control:
        label: "{{ item.0.name }}"
      when: (made_jobs.results + made_approvals.results) | rejectattr('id', 'defined') | length == 0
      register: made_links
