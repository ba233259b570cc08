---
# ansible-builder build -f awx/execution-environment.yml -t vks-remediation
# The collection itself comes with the project. Add any exec plugin that your kubeconfigs name.
version: 3
images:
  base_image:
    name: docker.io/redhat/ubi9:latest
dependencies:
  python_interpreter:
    package_system: python3.12
    python_path: /usr/bin/python3.12
  ansible_core:
    # The last that hands a survey's text on as it was typed.
    package_pip: ansible-core==2.18.*
  ansible_runner:
    package_pip: ansible-runner
  python: ../requirements.txt
