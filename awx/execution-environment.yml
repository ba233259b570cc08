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
    package_pip: ansible-core>=2.16
  ansible_runner:
    package_pip: ansible-runner
  python: ../requirements.txt
