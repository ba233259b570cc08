---
namespace: vks
name: remediation
version: 1.1.0
readme: README.md
authors:
  - The vks.remediation authors
description: Finds, explains and safely fixes stuck vSphere Kubernetes Service cluster upgrades across Supervisors.
license:
  - GPL-3.0-or-later
tags:
  - infrastructure
  - kubernetes
  - vmware
  - vsphere
# The collection has no public repository yet; the importer insists on a URL.
repository: https://example.com/vks.remediation
dependencies: {}
build_ignore:
  - .*
  - "*/__pycache__"
  - Makefile
  - ansible.cfg
  - dist
  - playbooks/ansible.cfg
  - collections
  - playbooks/collections
  - playbooks/vks-runs
  - pyproject.toml
  - requirements-dev.txt
  - tests/benchmark
  - tests/conformance
  - tests/conftest.py
  - tests/data
  - tests/integration
  - tests/lab
  - tests/unit
  - tools
  - vks-runs
