"""What the architecture page promises, beyond the imports that import-linter holds."""

import ast
import re

from lab.programs import ROOT

SOURCES = {str(path.relative_to(ROOT / "plugins")): path.read_text() for path in ROOT.glob("plugins/**/*.py")}
# What Ansible's guides for plugin authors use.
PUBLIC = re.compile(r"ansible\.(errors|release|plugins\.(action|inventory|lookup)|module_utils\..*|utils\.display)")


def test_only_the_writer_and_the_logins_send_more_than_get():
    sending = {name for name, text in SOURCES.items() if re.search(r'"(POST|PUT|PATCH|DELETE)", [^"]|"POST"', text)}
    assert {name for name in sending if "/_writer/" not in name} == {
        "module_utils/_clients/kubernetes/client.py",
        "module_utils/_clients/vcenter/client.py",
    }


def test_one_file_uses_the_internals_of_ansible():
    def uses_internals(text):
        imports = (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.ImportFrom) and not node.level)
        private = re.search(r"\._(inventory|compute_|diff\b|loader\b)|get_variable_manager|copy_with_new_env", text)
        return private or any(
            node.module.startswith("ansible") and not PUBLIC.fullmatch(node.module) for node in imports
        )

    assert [name for name, text in SOURCES.items() if uses_internals(text)] == ["plugin_utils/_ansible.py"]


def test_no_two_classes_share_a_name():
    names = [name for text in SOURCES.values() for name in re.findall(r"(?m)^class (\w+)", text)]
    assert {name for name in names if names.count(name) > 1} == {"ActionModule", "InventoryModule", "LookupModule"}
