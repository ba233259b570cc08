---
# Signs in to AWX with CONTROLLER_HOST and CONTROLLER_OAUTH_TOKEN. docs/awx.md lists the variables.
# The modules look most names up across all organizations, so they are given ids.
- name: Set up vks.remediation in AWX
  hosts: localhost
  gather_facts: false
  vars_files: [vars/templates.yml]
  vars:
    api: awx.awx.controller_api
    organization: "{{ vks_awx_organization | default('Default') }}"
    own: {organization__name: "{{ organization }}", page_size: 200}
    login_type: VKS Supervisor login
    # What is not given is taken from a template that is already there.
    earlier: "{{ templates_now.values() | first | default({}) }}"
    project: "{{ vks_awx_project | default(earlier.summary_fields.project.name) | default('VKS remediation') }}"
    credential: "{{ vks_awx_credential | default(logins_in_use[0].name) | default(login_type) }}"
    environment_name: "{{ vks_awx_execution_environment | default('VKS remediation' if vks_awx_image is defined else '') }}"
  tasks:
    - name: Check the numbers
      ansible.builtin.assert:
        that:
          - vks_awx_nightly_hour | default(0) | string is match('([01]?[0-9]|2[0-3])$')
          - vks_awx_slices | default(1) | string is match('[1-9][0-9]*$')
          - vks_awx_pass_minutes | default(0) | string is match('[0-9]+$')
          - vks_awx_approval_hours | default(1) | string is match('[1-9][0-9]*$')
        fail_msg: >-
          vks_awx_nightly_hour is a whole hour, from 0 to 23. vks_awx_slices and vks_awx_approval_hours are 1 or more.
          vks_awx_pass_minutes is 0 or more.
        quiet: true

    - name: Read the organization and its templates
      ansible.builtin.set_fact:
        organizations: "{{ query(api, 'organizations', query_params={'name': organization}) }}"
        templates_now: "{{ dict(found | map(attribute='name') | zip(found)) }}"
        ids: {}
      vars:
        found: "{{ query(api, 'job_templates', query_params=own | combine({'name__in': templates | map(attribute='name') | join(',')})) }}"

    - name: Read the login that they use
      ansible.builtin.set_fact:
        logins_in_use: >-
          {{ query(api, earlier.related.credentials, query_params={'credential_type__name': login_type}) if earlier else [] }}

    - name: Read the credential and the project
      ansible.builtin.set_fact:
        login_now: "{{ query(api, 'credentials', query_params=own | combine({'name': credential})) | first | default({}) }}"
        project_now: "{{ query(api, 'projects', query_params=own | combine({'name': project})) | first | default({}) }}"

    - name: Stop if something is missing
      ansible.builtin.fail:
        msg: "{{ item.message }}"
      when: item.is_missing
      loop:
        - is_missing: "{{ organizations | length == 0 }}"
          message: "AWX has no organization {{ organization }}. Set vks_awx_organization."
        - is_missing: "{{ vks_awx_inventory is not defined and earlier.inventory | default(none) is none }}"
          message: Set vks_awx_inventory to the inventory with the group supervisors.
        - is_missing: "{{ project_now | length == 0 and vks_awx_scm_url is not defined }}"
          message: "{{ organization }} has no project {{ project }}. Set vks_awx_scm_url to your clone of this repository."
        - is_missing: "{{ login_now | length == 0 and not (vks_awx_username is defined and vks_awx_password is defined) }}"
          message: "{{ organization }} has no credential {{ credential }}. Set vks_awx_username and vks_awx_password."
      loop_control:
        label: "{{ item.message }}"

    # A name that this organization lacks is left to the module, which takes it if it is unique.
    - name: Look up the names that were given
      ansible.builtin.set_fact:
        ids: "{{ ids | combine({item.key: found | first | default(item.name)}) }}"
      vars:
        found: "{{ query(api, item.kind, query_params=own | combine({'name': item.name}), return_ids=true) }}"
      when: item.name | length > 0
      loop:
        - {key: inventory, kind: inventories, name: "{{ vks_awx_inventory | default('') | string }}"}
        - {key: git, kind: credentials, name: "{{ vks_awx_scm_credential | default('') | string }}"}
        - {key: registry, kind: credentials, name: "{{ vks_awx_registry_credential | default('') | string }}"}
        - {key: vcenter, kind: credentials, name: "{{ vks_awx_vcenter_credential | default('') | string }}"}
      loop_control:
        label: "{{ item.key }}"

    - name: Define the credential type
      awx.awx.credential_type:
        name: "{{ login_type }}"
        kind: cloud
        inputs:
          fields:
            - {id: username, label: Single sign-on user, type: string}
            - {id: password, label: Password, type: string, secret: true}
            - {id: ca_cert, label: Certificate authorities to trust (PEM), type: string, multiline: true}
          required: [username, password]
        injectors:
          file:
            template: !unsafe "{{ ca_cert }}"
          env:
            K8S_AUTH_USERNAME: !unsafe "{{ username }}"
            K8S_AUTH_PASSWORD: !unsafe "{{ password }}"
            K8S_AUTH_SSL_CA_CERT: !unsafe "{{ tower.filename if ca_cert else '' }}"
      register: made_type

    - name: Store the login
      when: made_type.id is defined
      vars:
        inputs: >-
          {{ login_now.inputs | default({}) | combine(
            {'username': vks_awx_username | string} if vks_awx_username is defined else {},
            {'password': vks_awx_password | string} if vks_awx_password is defined else {},
            {'ca_cert': vks_awx_ca_cert} if vks_awx_ca_cert is defined else {}) }}
      module_defaults:
        awx.awx.credential:
          name: "{{ credential }}"
          organization: "{{ organization }}"
          credential_type: "{{ login_type }}"
      block:
        - name: Store the user and the CA
          awx.awx.credential:
            inputs: "{{ inputs }}"
            update_secrets: false
          no_log: true
          register: made_login

        - name: Store the password, of which AWX does not say whether it differs
          awx.awx.credential:
            inputs: "{{ inputs }}"
          no_log: true
          changed_when: false
          when: login_now | length > 0 and vks_awx_password is defined

    - name: Add this repository as a project
      awx.awx.project:
        name: "{{ project }}"
        organization: "{{ organization }}"
        scm_type: "{{ 'git' if vks_awx_scm_url is defined else omit }}"
        scm_url: "{{ vks_awx_scm_url | default(omit) }}"
        scm_branch: "{{ vks_awx_scm_branch | default(omit) }}"
        credential: "{{ ids.git | default(omit) }}"
        # One whose first update failed has no playbooks to choose from.
        update_project: "{{ project_now.status | default('') in ['failed', 'error', 'canceled', 'never updated'] }}"
        wait: true
      register: made_project

    # Its name is unique across organizations.
    - name: Register the execution environment
      awx.awx.execution_environment:
        name: "{{ environment_name if organization == 'Default' or vks_awx_execution_environment is defined else environment_name ~ ' for ' ~ organization }}"
        organization: "{{ organization }}"
        image: "{{ vks_awx_image }}"
        credential: "{{ ids.registry | default(omit) }}"
      when: vks_awx_image is defined
      register: made_image

    - name: Warn that AWX's default image may be too old
      ansible.builtin.debug:
        msg: Set vks_awx_image to the image from awx/execution-environment.yml. AWX's default may lack ansible-core 2.16 or Python 3.10.
      changed_when: false
      when: environment_name | length == 0 and earlier.execution_environment | default(none) is none

    - name: Define the templates and workflows
      ansible.builtin.include_tasks: tasks/templates.yml
      when: made_login.id is defined and made_project.id is defined and (made_image.id is defined or made_image is skipped)

    - name: Say what a dry run could not try
      ansible.builtin.debug:
        msg: The templates and workflows would be made too. A dry run cannot try what depends on objects that are not there yet.
      changed_when: true
      when: ansible_check_mode and made_links is not defined
