# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Tells a kubeconfig's Supervisors from its guests, by the names that the login tools give. No server is asked."""

from __future__ import annotations

import re
from collections.abc import Collection
from urllib.parse import urlsplit

from ...module_utils._clients.kubeconfig import Context

API_PORT = 6443
_NAMESPACE_PROXY = "/proxy/k8s/namespaces/"
# kubernetes-admin@kubernetes is a Supervisor's own admin.conf.
_FROM_VCF = re.compile(r"vcf-cli-.+@.+|(?!kubernetes-admin@)(.+)-admin@\1")


def one_for_each_supervisor(contexts: list[Context], excluded: Collection[str]) -> dict[str, Context]:
    """By server. Excluded contexts still help to tell what the others are."""
    behind_a_proxy = {urlsplit(each.server).netloc for each in contexts if _NAMESPACE_PROXY in each.server}
    kept = [
        each
        for each in contexts
        if not _is_guest(each, contexts)
        if _NAMESPACE_PROXY in each.server or urlsplit(each.server).netloc not in behind_a_proxy
    ]
    at: dict[str, list[Context]] = {}
    # The context without a namespace is the one for the Supervisor as a whole.
    for context in sorted(kept, key=lambda each: (bool(each.namespace), each.name)):
        if context.name not in excluded:
            at.setdefault(context.server.replace(f":{API_PORT}", ""), []).append(context)
    for address in _second_addresses(at):
        del at[address]
    return dict(sorted((own[0].server, own[0]) for own in at.values()))


def _login(context: Context) -> tuple[str, str] | None:
    """The address and the user of kubectl vsphere login."""
    found = re.fullmatch(r"wcp:(.+):([^:]+)", context.user_name)
    return (found[1].lower(), found[2]) if found else None


def _is_guest(context: Context, everything: list[Context]) -> bool:
    if _FROM_VCF.fullmatch(context.name):
        return True
    url, login = urlsplit(context.server), _login(context)
    if login is None or context.name.lower() in (url.hostname, url.netloc, login[0]):
        return False
    if url.port != API_PORT:
        return context.name != context.namespace and login[0] not in (url.hostname, url.netloc)
    if any(other.name.lower() == url.hostname for other in everything):
        return False
    if context.name != context.namespace:
        return True
    # A guest may have been given a namespace of its own name. Then only the port can tell it from a namespace.
    ports = {urlsplit(other.server).port for other in everything if _login(other) and other.name == other.namespace}
    return ports != {API_PORT}


def _second_addresses(at: dict[str, list[Context]]) -> list[str]:
    """One login may give the plain context the address that was typed, and its namespaces another."""
    plain = [address for address, own in at.items() if not any(each.namespace for each in own)]
    bare = [address for address, own in at.items() if all(each.namespace for each in own)]
    found = []
    for address in plain:
        others = [other for other in bare if _share_a_login(at[address][0], at[other][0])]
        if not others and len(plain) == len(bare) == 1 and _share_a_user(at[address][0], at[bare[0]][0]):
            others = bare
        # With several, the others are further Supervisors of that vCenter, and the typed address is one of theirs.
        found += [address] if others[1:] else others
    return list(dict.fromkeys(found))


def _share_a_login(one: Context, other: Context) -> bool:
    token = one.user.get("token")
    return bool(_login(one)) and (_login(one) == _login(other) or (bool(token) and token == other.user.get("token")))


def _share_a_user(one: Context, other: Context) -> bool:
    first, second = _login(one), _login(other)
    return bool(first and second and first[1] == second[1])
