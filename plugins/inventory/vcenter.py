# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Turns vCenters' Supervisors into the group supervisors."""

from __future__ import annotations

DOCUMENTATION = r"""
name: vcenter
author: The vks.remediation authors (!UNKNOWN)
version_added: 1.1.0
short_description: One host for each Supervisor of one or several vCenters
description:
  - Reads a YAML file, and asks vCenter 8 or 9. A vCenter that cannot be read is an error.
  - Each Supervisor, a zoned one too, becomes one host in the group C(supervisors), with C(vks_host), C(vks_cert_fingerprint),
    and all C(vks_vcenter_*) variables but the password.
  - The variable C(vcenter_supervisor) has its C(name), C(id), C(vcenter), C(address), C(zones), C(clusters), C(network_provider),
    C(config_status) and C(kubernetes_status).
options:
  plugin:
    description: Marks the file as this plugin's.
    type: str
    required: true
    choices: [vks.remediation.vcenter]
  hostname:
    description: The vCenter, or a list of those that share the login.
    type: list
    elements: str
    aliases: [vcenter_hostname]
    env:
      - name: VMWARE_HOST
  port:
    description: Its port. By default 443.
    type: str
    aliases: [vcenter_port]
    env:
      - name: VMWARE_PORT
  username:
    description: The user to log in as.
    type: str
    aliases: [vcenter_username]
    env:
      - name: VMWARE_USER
  password:
    description: That user's password. It does not become a variable, so the playbooks need E(VMWARE_PASSWORD) or C(vks_vcenter_password).
    type: str
    aliases: [vcenter_password]
    env:
      - name: VMWARE_PASSWORD
  validate_certs:
    description: Whether to verify vCenter's certificate, on which the trust in each Supervisor's then rests. With O(ca_cert), only the file can switch it off.
    type: str
    default: "true"
    aliases: [vcenter_validate_certs]
    env:
      - name: VMWARE_VALIDATE_CERTS
  ca_cert:
    description: The file with vCenter's root certificate, relative to the inventory file.
    type: str
    aliases: [vcenter_ca_cert]
  proxy_host:
    description: An HTTP proxy for vCenter.
    type: str
    env:
      - name: VMWARE_PROXY_HOST
  proxy_port:
    description: That proxy's port.
    type: str
    env:
      - name: VMWARE_PROXY_PORT
extends_documentation_fragment:
  - ansible.builtin.constructed
  - ansible.builtin.inventory_cache
"""

EXAMPLES = r"""
# fleet.vcenter.yml, with VMWARE_USER and VMWARE_PASSWORD set
plugin: vks.remediation.vcenter
hostname: [vcenter-paris.example.com, vcenter-austin.example.com]
ca_cert: vcenter-roots.pem
keyed_groups:
  - key: vcenter_supervisor.network_provider
    prefix: stack
"""

import re
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleParserError
from ansible.plugins.inventory import BaseInventoryPlugin, Cacheable, Constructable

from ..module_utils._clients.target import Target, vcenter_target
from ..module_utils._clients.vcenter.fleet import fleet_of
from ..module_utils._model.objects import Json
from ..module_utils._options.parsing import words
from ..module_utils._util.errors import Refusal, VksError
from ..module_utils._util.text import did_you_mean, digest
from ..plugin_utils._ansible import never_templated
from ..plugin_utils._input.inventory import GROUP

_CONNECTION = ("port", "username", "password", "validate_certs", "ca_cert")


class InventoryModule(BaseInventoryPlugin, Constructable, Cacheable):  # type: ignore[misc]
    NAME = "vks.remediation.vcenter"

    def verify_file(self, path: str) -> bool:
        return bool(super().verify_file(path)) and path.endswith((".yml", ".yaml"))

    def parse(self, inventory: Any, loader: Any, path: str, cache: bool = True) -> None:
        super().parse(inventory, loader, path, cache)
        self._written = self._read_config_data(path)
        try:
            self._require_known_keys()
            targets = self._targets(Path(path).absolute().parent)
            found = [(target, entry) for target in targets for entry in self._fleet(target, path, cache)]
        except VksError as error:
            raise AnsibleParserError(str(error)) from None
        inventory.add_group(GROUP)
        # Linked vCenters may each show a Supervisor. Two sites may have one private address, and not one certificate.
        unique = {
            (entry["address"] or entry["name"], entry["fingerprint"] or target.server): (target, entry)
            for target, entry in reversed(found)
        }
        uses = Counter(_host_name(entry["name"]) for _target, entry in unique.values())
        for target, entry in reversed(unique.values()):
            self._add(target, entry, is_shared=uses[_host_name(entry["name"])] > 1)

    def _require_known_keys(self) -> None:
        known = {*self._options, "proxy_host", "proxy_port", *_CONNECTION, "hostname"}
        for key in self._written:
            hint = did_you_mean(key, known, 0.75)
            if hint and key not in known and key.removeprefix("vcenter_") not in known:
                raise Refusal(f"The inventory has no option {key}.{hint}")

    def _value(self, name: str) -> Any:
        """A template is filled in where the file has it, and never in a value from the environment."""
        keys = (key for key in (name, f"vcenter_{name}") if self._written.get(key) is not None)
        key = next(keys, None)
        return self.templar.template(self._written[key]) if key else self.get_option(name)

    def _targets(self, folder: Path) -> list[Target]:
        hostnames = words(self._value("hostname"))
        if not hostnames:
            raise Refusal("The inventory names no vCenter. Set hostname in its file, or VMWARE_HOST.")
        options = {f"vcenter_{name}": self._value(name) for name in _CONNECTION}
        if options["vcenter_ca_cert"] and not {"validate_certs", "vcenter_validate_certs"} & self._written.keys():
            options["vcenter_validate_certs"] = True
        if not (options["vcenter_username"] and options["vcenter_password"]):
            raise Refusal(
                "The inventory has no login. Set username and password in its file, or VMWARE_USER and VMWARE_PASSWORD."
            )
        options["vcenter_password"] = str(options["vcenter_password"])
        if options["vcenter_ca_cert"]:
            options["vcenter_ca_cert"] = str(folder / Path(options["vcenter_ca_cert"]).expanduser())
        proxy = [self._value("proxy_host"), self._value("proxy_port")]
        options["vcenter_proxy"] = ":".join(map(str, filter(None, proxy))) if proxy[0] else None
        self._proxy = options["vcenter_proxy"]
        targets = (vcenter_target(options | {"vcenter_hostname": hostname}) for hostname in hostnames)
        return list({target.server: target for target in targets}.values())

    def _fleet(self, target: Target, path: str, may_be_cached: bool) -> list[Json]:
        if not target.verify:
            self.display.warning(f"The TLS certificate of the vCenter {target.server} is not verified.")
        key = f"{self.get_cache_key(path)}_{digest([target.server, target.user['username'], target.verify])}"
        if self.get_option("cache") and may_be_cached:
            with suppress(KeyError):
                return list(self._cache[key])
        fleet = fleet_of(target)
        for entry in (entry for entry in fleet if not (entry["address"] or entry["error"])):
            self.display.warning(
                f"The Supervisor {entry['name']} is {entry['config_status']}, has no address, and is left out."
            )
        fleet = [entry for entry in fleet if entry["address"] or entry["error"]]
        if self.get_option("cache") and not any(entry["error"] for entry in fleet):
            self._cache[key] = fleet
        return fleet

    def _add(self, target: Target, entry: Json, is_shared: bool) -> None:
        vcenter = target.server.removeprefix("https://")
        name = _host_name(entry["name"])
        for suffix in filter(None, (entry["address"], vcenter)):
            if is_shared or name in self.inventory.hosts or name in self.inventory.groups:
                name, is_shared = f"{name}_{_host_name(suffix)}", False
        variables = {
            "vks_host": entry["address"],
            # It stays in the fleet, as a Supervisor that cannot be read.
            "vks_unreachable": entry.get("error"),
            "vks_cert_fingerprint": entry["fingerprint"],
            "vks_vcenter_hostname": vcenter,
            "vks_vcenter_username": target.user["username"],
            "vks_vcenter_ca_cert": target.ca_file,
            "vks_vcenter_validate_certs": target.verify,
            "vks_vcenter_proxy": self._proxy if "@" not in str(self._proxy) else None,
            "vcenter_supervisor": {key: value for key, value in entry.items() if key not in ("fingerprint", "error")}
            | {"vcenter": vcenter},
        }
        self.inventory.add_host(name, group=GROUP)
        for key, value in variables.items():
            if value is not None:
                self.inventory.set_variable(name, key, never_templated(value))
        strict, known = self.get_option("strict"), self.inventory.get_host(name).get_vars()
        self._set_composite_vars(self.get_option("compose"), known, name, strict=strict)
        self._add_host_to_composed_groups(self.get_option("groups"), {}, name, strict=strict)
        self._add_host_to_keyed_groups(self.get_option("keyed_groups"), {}, name, strict=strict)


def _host_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9.-]+", "_", text).strip("_") or "supervisor"
