"""Prints the types of the vCenter calls that we use, as JSON. Runs with one release of Broadcom's SDK on its path."""

import importlib
import json
import sys
from unittest.mock import MagicMock

from vmware.vapi.bindings import type as types
from vmware.vapi.bindings.stub import StubConfiguration

SERVICES = (
    ("namespace_management_client", "Clusters"),
    ("namespace_management_client", "Networks"),
    ("namespace_management.supervisors_client", "Summary"),
    ("namespace_management.supervisors_client", "Topology"),
    ("namespace_management.supervisors_client", "Certificates"),
    ("namespace_management.supervisors.networks_client", "Edges"),
    ("namespace_management.software_client", "Clusters"),
    ("namespaces_client", "Instances"),
)


def describe(type_, within=()):
    if isinstance(type_, types.ReferenceType):
        return describe(type_.resolved_type, within)
    if isinstance(type_, types.OptionalType):
        return {"optional": describe(type_.element_type, within)}
    if isinstance(type_, (types.ListType, types.SetType)):
        return {"list": describe(type_.element_type, within)}
    if isinstance(type_, types.MapType):
        return {"map": describe(type_.value_type, within)}
    if isinstance(type_, types.EnumType):
        return {"enum": [str(value) for value in type_.binding_class.get_values()]}
    # A message's parameters may hold messages.
    if isinstance(type_, types.StructType) and type_.name not in within:
        inside = (*within, type_.name)
        return {"fields": {name: describe(type_.get_field(name), inside) for name in type_.get_field_names()}}
    return {"scalar": type(type_).__name__}


def operations():
    for module, service in SERVICES:
        stub_class = getattr(importlib.import_module(f"com.vmware.vcenter.{module}"), f"_{service}Stub", None)
        stub = stub_class and stub_class(MagicMock(spec=StubConfiguration))
        for name, rest in stub._rest_metadata.items() if stub else ():
            operation, body = stub._operations[name], rest.request_body_parameter
            if rest.http_method in ("GET", "PATCH"):
                yield {
                    "method": rest.http_method,
                    "path": f"/api{rest._url_template}",
                    "body": describe(operation["input_type"].get_field(body)) if body else None,
                    "reply": describe(operation["output_type"]),
                    "errors": {key: describe(error) for key, error in operation["errors"].items()},
                }


json.dump(list(operations()), sys.stdout)
