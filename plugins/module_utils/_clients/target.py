# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Decides which Supervisor is meant, and which settings belong to it."""

from __future__ import annotations

import base64
import binascii
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, urlsplit
from urllib.request import getproxies_environment

from ansible.module_utils.parsing.convert_bool import boolean

from .._model.objects import Json
from .._util.errors import Refusal
from .kubeconfig import Context, Kubeconfig, server_url

ENVIRONMENT = {
    "kubeconfig": "K8S_AUTH_KUBECONFIG",
    "context": "K8S_AUTH_CONTEXT",
    "host": "K8S_AUTH_HOST",
    "api_key": "K8S_AUTH_API_KEY",
    "username": "K8S_AUTH_USERNAME",
    "password": "K8S_AUTH_PASSWORD",
    "client_cert": "K8S_AUTH_CERT_FILE",
    "client_key": "K8S_AUTH_KEY_FILE",
    "ca_cert": "K8S_AUTH_SSL_CA_CERT",
    "validate_certs": "K8S_AUTH_VERIFY_SSL",
    "proxy": "K8S_AUTH_PROXY",
    "no_proxy": "K8S_AUTH_NO_PROXY",
}
_IMPERSONATION_KEYS = ("as", "as-uid", "as-groups", "as-user-extra")
_WHERE = ("kubeconfig", "context", "host")


@dataclass(frozen=True)
class Target:
    server: str
    # False where only kubectl's current context chose the server.
    named: bool
    # In the form of a kubeconfig's user. Here, username and password are for /wcp/login.
    user: Json = field(repr=False)
    context: str | None = None
    ca_file: str | None = None
    ca_data: str | None = None
    verify: bool = True
    tls_server_name: str | None = None
    # SHA-256 of the one certificate to trust, in place of an authority and a name.
    fingerprint: str | None = None
    proxy: str | None = field(default=None, repr=False)
    namespaces: tuple[str, ...] = ()
    # All those of its kubeconfig. Some may lead to its guests.
    contexts: tuple[Context, ...] = field(default=(), repr=False)
    # Headers.
    impersonation: tuple[tuple[str, str], ...] = ()


def resolve(options: Json) -> Target:
    own = {name: options[name] for name in (*ENVIRONMENT, "tls_server_name") if options.get(name) not in (None, "")}
    ambient = {name: os.environ[key] for name, key in ENVIRONMENT.items() if os.environ.get(key)}
    where = _where(own, ambient)
    config, context = _locate(where, ambient)
    server = server_url(where["host"]) if "host" in where or not context else context.server
    if any(name in own for name in _WHERE) and _ambient_server(ambient) not in (None, server):
        ambient = {name: value for name, value in ambient.items() if name in ("proxy", "no_proxy")}

    if "ca_cert" in own | ambient:
        ambient.pop("validate_certs", None)
    # Options come first. A kubeconfig that the options chose comes before the environment, any other after it.
    stored = _as_options(context) if context else {}
    layers = [own, stored, ambient] if "kubeconfig" in own or "context" in own else [own, ambient, stored]
    trust: Json = next((layer for layer in layers if {"ca_cert", "ca_data", "validate_certs"} & set(layer)), {})
    authority: Json = next((layer for layer in layers if {"ca_cert", "ca_data"} & set(layer)), {})
    siblings = [other for other in config.contexts() if context and other.cluster == context.cluster]
    user = next((user for layer in layers if (user := _user(layer, ambient))), {})
    # As with kubectl --token, other credentials do not lift the impersonation of a context that was asked for.
    acting = context.user if context and list(where) != ["host"] else user
    pinned = _fingerprint(options.get("cert_fingerprint")) if _flag(own.get("validate_certs", True)) else None
    return Target(
        server=server,
        named="host" in where or "context" in where or ("kubeconfig" in where and config.file_count == 1),
        context=context.name if context else None,
        user={key: value for key, value in user.items() if key not in _IMPERSONATION_KEYS},
        impersonation=_impersonation(acting),
        ca_file=authority.get("ca_cert"),
        ca_data=authority.get("ca_data"),
        verify=bool(pinned) or _flag(trust.get("validate_certs", True)),
        fingerprint=pinned,
        tls_server_name=own.get("tls_server_name") or stored.get("tls_server_name"),
        proxy=_proxy(server, own, stored, ambient),
        contexts=tuple(config.contexts()),
        namespaces=tuple(sorted({str(other.namespace) for other in siblings if other.namespace})),
    )


def from_kubeconfig(context: Context, options: Json) -> Target:
    """That context alone: no login or authority from the options or the environment."""
    stored = _as_options(context)
    return Target(
        server=context.server,
        named=True,
        user={key: value for key, value in context.user.items() if key not in _IMPERSONATION_KEYS},
        ca_file=stored.get("ca_cert"),
        ca_data=stored.get("ca_data"),
        verify=stored.get("validate_certs", True),
        tls_server_name=stored.get("tls_server_name"),
        proxy=stored.get("proxy") or proxy_for(context.server, options),
        impersonation=_impersonation(context.user),
    )


def vcenter_target(options: Json) -> Target:
    def given(name: str, variable: str) -> Any:
        value = options.get(f"vcenter_{name}")
        return os.environ.get(variable) or None if value in (None, "") else value

    server = vcenter_url(options["vcenter_hostname"], given("port", "VMWARE_PORT"))
    user = {"username": given("username", "VMWARE_USER"), "password": given("password", "VMWARE_PASSWORD")}
    if not all(user.values()):
        raise Refusal(
            f"There is no login for the vCenter {server}. Set vks_vcenter_username and vks_vcenter_password, "
            "or VMWARE_USER and VMWARE_PASSWORD."
        )
    verify = options.get("vcenter_validate_certs")
    if verify is None:
        # What was switched off for another vCenter stays on for this one.
        is_meant = urlsplit(server_url(os.environ.get("VMWARE_HOST") or server)).hostname == urlsplit(server).hostname
        # AWX always sets that variable, to False by default, so it must not overrule an authority.
        verify = (is_meant and not options.get("vcenter_ca_cert") and os.environ.get("VMWARE_VALIDATE_CERTS")) or True
    proxy_host, proxy_port = os.environ.get("VMWARE_PROXY_HOST"), os.environ.get("VMWARE_PROXY_PORT")
    proxy = options.get("vcenter_proxy") or (proxy_host and ":".join(filter(None, [proxy_host, proxy_port])))
    return Target(
        server,
        named=True,
        user=user | {"username": str(user["username"]).strip()},
        ca_file=options.get("vcenter_ca_cert") or None,
        verify=_flag(verify),
        proxy=_proxy(server, {"proxy": proxy}, {}, {}),
    )


def vcenter_url(hostname: str, port: object) -> str:
    """The name may be pasted from a browser, with its scheme, port and path."""
    url = urlsplit(server_url(hostname))
    if url.scheme != "https":
        raise Refusal(f"The vCenter's address starts with {url.scheme}://. Its login goes over https alone.")
    if port is not None and not str(port).strip().isdecimal():
        raise Refusal(f"The vCenter's port is {port!r}, which is no number.")
    return server_url(url.netloc if url.port or port is None else f"{url.netloc}:{int(str(port))}")


def _fingerprint(given: object) -> str | None:
    """Also as openssl prints it."""
    digits = re.sub(r"[:\s]", "", str(given or "").rpartition("=")[2]).lower()
    if digits and not re.fullmatch("[0-9a-f]{64}", digits):
        raise Refusal("vks_cert_fingerprint is not a SHA-256 fingerprint, which has 64 hexadecimal digits.")
    return digits or None


def proxy_for(server: str, options: Json) -> str | None:
    return _proxy(server, options, {}, {name: os.environ.get(ENVIRONMENT[name]) for name in ("proxy", "no_proxy")})


def _where(own: Json, ambient: Json) -> Json:
    where = {name: own[name] for name in _WHERE if name in own}
    if not where:
        return {name: ambient[name] for name in _WHERE if name in ambient}
    if "context" in where and "kubeconfig" in ambient:
        where.setdefault("kubeconfig", ambient["kubeconfig"])
    about_this_file = "host" not in ambient and ambient.get("kubeconfig") in (None, where.get("kubeconfig"))
    if list(where) == ["kubeconfig"] and "context" in ambient and about_this_file:
        where["context"] = ambient["context"]
    return where


def _locate(where: Json, ambient: Json) -> tuple[Kubeconfig, Context | None]:
    if list(where) == ["host"]:
        # A stored login serves only the server that it was made for.
        try:
            config = Kubeconfig.load(ambient["kubeconfig"]) if "kubeconfig" in ambient else Kubeconfig.ambient()
            server = server_url(where["host"])
            return config, next((context for context in config.contexts() if context.server == server), None)
        except Refusal:
            return Kubeconfig("none"), None
    config = Kubeconfig.load(where["kubeconfig"]) if "kubeconfig" in where else Kubeconfig.ambient()
    if not config.file_count:
        raise Refusal(f"No Supervisor is named, and {config.origin} does not exist. Set vks_kubeconfig or vks_host.")
    if "host" in where and "context" not in where:
        return config, _context_for(server_url(where["host"]), config)
    return config, config.context(where.get("context"))


def _context_for(server: str, config: Kubeconfig) -> Context:
    """A file about one server may be used under another address, as admin.conf is. A file about several may not."""
    contexts = config.contexts()
    if fitting := [context for context in contexts if context.server == server]:
        return fitting[0]
    if len({context.server for context in contexts}) > 1:
        raise Refusal(f"No context in {config.origin} is for {server}. Set vks_context to the one whose login to use.")
    return config.context(None)


def _ambient_server(ambient: Json) -> str | None:
    """The server that the K8S_AUTH_* variables are about, if they name one."""
    where = _where({}, ambient)
    try:
        if "host" in where:
            return server_url(where["host"])
        context = _locate(where, ambient)[1] if where else None
    except Refusal:
        return "some other server"
    return context.server if context else None


def _as_options(context: Context) -> Json:
    cluster = context.cluster
    try:
        ca_data = base64.b64decode(cluster.get("certificate-authority-data") or "").decode()
    except (binascii.Error, ValueError):
        raise Refusal(f"The certificate-authority-data of context {context.name!r} is not a certificate.") from None
    options = {
        "user": context.user,
        "ca_cert": cluster.get("certificate-authority"),
        "ca_data": ca_data or None,
        "validate_certs": False if _flag(cluster.get("insecure-skip-tls-verify") or False) else None,
        "tls_server_name": cluster.get("tls-server-name"),
        "proxy": cluster.get("proxy-url"),
    }
    return {name: value for name, value in options.items() if value is not None}


def _user(layer: Json, ambient: Json) -> Json:
    if "username" in layer or "password" in layer:
        login = {name: layer.get(name) or ambient.get(name) for name in ("username", "password")}
        if not all(login.values()):
            raise Refusal("A login needs both vks_username and vks_password.")
        return login
    if "api_key" in layer:
        return {"token": layer["api_key"]}
    if "client_cert" in layer:
        return {"client-certificate": layer["client_cert"], "client-key": layer.get("client_key", layer["client_cert"])}
    return layer.get("user") or {}


def _impersonation(user: Json) -> tuple[tuple[str, str], ...]:
    name, uid, groups, extra = map(user.get, _IMPERSONATION_KEYS)
    extra = extra or {}
    if not isinstance(extra, dict) or not all(isinstance(values, list) for values in (groups or [], *extra.values())):
        raise Refusal("In the kubeconfig, as-groups must be a list, and as-user-extra a mapping of lists.")
    headers = [
        *([("Impersonate-Uid", uid)] if uid else []),
        *(("Impersonate-Group", group) for group in groups or ()),
        *(
            (f"Impersonate-Extra-{quote(str(key), safe='')}", value)
            for key, values in extra.items()
            for value in values
        ),
    ]
    if headers and not name:
        raise Refusal(
            "The kubeconfig's user has as-uid, as-groups or as-user-extra, but no as. Add the user to act as."
        )
    # http.client sends text as Latin-1, and the server reads UTF-8.
    return tuple(
        (key, str(value).encode().decode("latin-1")) for key, value in [("Impersonate-User", name), *headers] if name
    )


def _flag(value: object) -> bool:
    try:
        return bool(boolean(value))
    except TypeError:
        raise Refusal(f"{value!r} is neither true nor false, so it cannot say whether to verify TLS.") from None


def _proxy(server: str, own: Json, stored: Json, ambient: Json) -> str | None:
    environment: Mapping[str, str] = getproxies_environment()
    proxy: str | None = own.get("proxy") or stored.get("proxy") or ambient.get("proxy")
    exempt = own.get("no_proxy") or ambient.get("no_proxy")
    if not proxy:
        proxy, exempt = environment.get(server.partition(":")[0]), exempt or environment.get("no")
    if proxy and exempt:
        from requests.utils import should_bypass_proxies  # Slow to import, and seldom needed.

        if should_bypass_proxies(server, exempt):
            return None
    return proxy if not proxy or "://" in proxy else f"http://{proxy}"
