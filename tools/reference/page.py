"""docs/reference.md"""

import json
import os
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ansible_collections.vks.remediation.plugins.module_utils._options.catalog import OPTIONS

from . import NOTICE
from .roles import MODULE_OF, variables_of
from .text import plain

Options = dict[str, dict[str, Any]]
_SHARED = {name for name, option in OPTIONS.items() if option.group == "shared"}


def _documentation(root: Path, plugin_type: str, folder: str) -> dict[str, Any]:
    names = [f"vks.remediation.{path.stem}" for path in sorted((root / "plugins" / folder).glob("*.py"))]
    environment = os.environ | {"ANSIBLE_COLLECTIONS_PATH": str(root / "playbooks/collections")}
    command = ["ansible-doc", "--json", "--type", plugin_type, *names]
    output = subprocess.run(command, env=environment, check=True, capture_output=True, stdin=subprocess.DEVNULL).stdout
    return {name.rpartition(".")[2]: entry["doc"] for name, entry in json.loads(output).items()}


def _table(headings: str, rows: Iterable[Iterable[str]]) -> str:
    lines = [f"| {headings} |", "|---" * (headings.count("|") + 1) + "|", *(f"| {' | '.join(row)} |" for row in rows)]
    return "\n".join(lines)


def _option_table(options: Options, heading: str, prefix: str = "") -> str:
    rows = (
        (
            f"`{prefix}{name}`",
            option.get("type", "str"),
            f"`{json.dumps(option['default'])}`" if "default" in option else "",
            plain(option["description"], prefix),
        )
        for name, option in sorted(options.items())
    )
    return _table(f"{heading} | Type | Default | Meaning", rows)


def _declared(names: Iterable[str]) -> Options:
    return {name: {key: value for key, value in vars(OPTIONS[name]).items() if value is not None} for name in names}


def _names(found: Iterable[str], prefix: str = "") -> str:
    names = set(found)
    shared = "kubeconfig" in names
    rest = ", ".join(f"`{prefix}{name}`" for name in sorted(names - _SHARED if shared else names))
    return "; ".join(filter(None, ["the shared ones" if shared else "", rest])) or "none"


def files(root: Path) -> dict[str, str]:
    modules = _documentation(root, "module", "modules")
    variables = {name for name, option in OPTIONS.items() if option.is_variable}
    page = [
        f"<!-- {NOTICE} -->\n# Reference",
        "`ansible-doc vks.remediation.NAME` shows a module with its examples and return values.",
        "## Variables",
        "The variable `vks_x` is the module option `x`. A list may be given as text, split on commas and white space. "
        "[Input errors](input-errors.md) says which may not be empty, and `vks_survey_x` is [an AWX survey's answer](awx.md#surveys). "
        "Relative paths start from the folder that `ansible-playbook` was started in.",
        _option_table(_declared(variables - _SHARED), "Variable", "vks_"),
        "### Shared by everything that talks to a Supervisor",
        _option_table(_declared(variables & _SHARED), "Variable", "vks_"),
        "## Roles",
        _table(
            "Role | Does | Variables",
            (
                (f"`{role}`", modules[module]["short_description"], _names(variables_of(role), "vks_"))
                for role, module in MODULE_OF.items()
            ),
        ),
        "A fix role works alone. After `diagnose` it joins that run, and calls its module only where the scan found something to fix. "
        "It does not join the finished run of an imported playbook. `report` needs `diagnose` before it.",
        "## Modules",
        _table(
            "Module | Does | Options",
            ((f"`{name}`", plain(doc["description"]), _names(doc["options"])) for name, doc in modules.items()),
        ),
        "These options have no variable:",
        _option_table(_declared(["name", "run_dir", "supervisors"]), "Option"),
        "## Other plugins",
    ]
    for plugin_type in ("inventory", "lookup"):
        for name, doc in _documentation(root, plugin_type, plugin_type).items():
            page += [
                f"### `{name}` ({plugin_type})",
                plain(doc["description"]),
                _option_table(doc["options"], "Option"),
            ]
    return {"docs/reference.md": "\n\n".join(page) + "\n"}
