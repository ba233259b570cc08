#!/bin/sh
# Builds and installs the collection, then checks what a user would get.
set -eu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
ansible-galaxy collection build --output-path "$work" >/dev/null
ANSIBLE_COLLECTIONS_PATH="$work" ansible-galaxy collection install "$work"/*.tar.gz >/dev/null
cd "$work/ansible_collections/vks/remediation"

antsibull-docs lint-collection-docs --plugin-docs --validate-collection-refs self .

# make lint has run ansible-lint already.
printf '[galaxy-importer]\nRUN_ANSIBLE_LINT = False\nCHECK_REQUIRED_TAGS = True\n' >"$work/importer.cfg"
(cd "$work" && GALAXY_IMPORTER_CONFIG=importer.cfg python -m galaxy_importer.main ./*.tar.gz) >"$work/importer.log" 2>&1 || true
if grep -E 'WARNING|ERROR' "$work/importer.log" || ! grep -q 'Importer processing completed successfully' "$work/importer.log"; then
  cat "$work/importer.log"
  exit 1
fi

# ansible-test would download a pip bootstrap script from outside the package registries. Python's own does the job.
pip_version=$(python -c '
from ansible_test._internal.host_configs import NativePythonConfig
from ansible_test._internal.python_requirements import get_venv_packages
print(get_venv_packages(NativePythonConfig(version="3.11"))["pip"].replace(".", "_"))')
bootstrap="$HOME/.ansible/test/cache/get_pip_$pip_version.py"
if [ ! -f "$bootstrap" ]; then
  mkdir -p "$(dirname "$bootstrap")"
  echo 'import ensurepip; ensurepip.bootstrap()' >"$bootstrap"
fi
ansible-test sanity --python "$(python -c 'import sys; print("%d.%d" % sys.version_info[:2])')"
