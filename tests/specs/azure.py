#!/usr/bin/env python3
"""Checks cloudup's requests to Azure against Microsoft's own descriptions of the API.

Usage: azure.py TOOLS LOG. Every request must match a method of the Python SDK. Every body must
fit the SDK's model, and the deployment schema where ../shared has one. Unknown keys are faults.
Its permission must be among those in docs/azure.md.
"""

import importlib
import json
import re
import sys
import typing
from collections.abc import Iterator
from enum import Enum
from pathlib import Path
from typing import Any

Json = dict[str, Any]

PROJECT = Path(__file__).resolve().parents[2]
SCHEMAS = PROJECT.parent / "shared/cloud-apis/specs"
PACKAGES = [
    "compute",
    "network",
    "resource/resources",
    "msi/v2024_11_30",
    "authorization/v2022_04_01",
]
# The schemas describe no standalone machines, disks or interfaces, and no PATCH.
MODELS = {
    "PUT virtualMachines": "compute.VirtualMachine",
    "PUT disks": "compute.Disk",
    "PUT networkInterfaces": "network.NetworkInterface",
    "PUT virtualMachineScaleSets": "compute.VirtualMachineScaleSet",
    "PATCH virtualMachineScaleSets": "compute.VirtualMachineScaleSetUpdate",
}
CHILDREN = {
    "subnets": "virtualNetworks_subnets",
    "securityRules": "networkSecurityGroups_securityRules",
}


class Sdk:
    def __init__(self, tools: Path) -> None:
        self.methods: list[tuple[str, re.Pattern[str], set[str]]] = []
        for package in PACKAGES:
            for file in (tools / "azure/azure/mgmt" / package / "operations").glob("*.py"):
                for source in file.read_text().split("\ndef build_")[1:]:
                    self.add(source.split("\nclass ")[0])

    def add(self, source: str) -> None:
        path = re.search(r'"(/(?:subscriptions|\{scope\})[^"]*)"', source)
        method = re.search(r'method="(\w+)"', source)
        if path and method:
            pattern = re.sub(r"\{\w+\}", "[^/]+", path[1].replace("{scope}", ".+"))
            names = set(re.findall(r'_params\["([^"]+)"\]', source))
            # These take any path at all, and would hide a wrong one.
            if not re.search(r"\{(resourceProviderNamespace|resourceType)\}/\{", path[1]):
                self.methods.append((method[1], re.compile(pattern, re.IGNORECASE), names))

    def check_target(self, request: Json) -> Iterator[str]:
        sent = {name for name, _ in request["query"]} - {"$skiptoken"}
        if not any(
            method == request["method"] and sent <= names and path.fullmatch(request["path"])
            for method, path, names in self.methods
        ):
            yield f"the SDK has no such method with the parameters {sorted(sent)}"

    def check_body(self, value: Any, model: Any, package: Any, at: str) -> Iterator[str]:
        if isinstance(model, typing.ForwardRef):
            model = model.__forward_arg__
        if isinstance(model, str):
            model = getattr(package, model.removeprefix("_models."))
        origin, arguments = typing.get_origin(model), typing.get_args(model)
        if origin is typing.Union:
            # An open enumeration is written as a string or the enumeration: hold it to the latter.
            choices = [choice for choice in arguments if choice is not type(None)]
            yield from self.check_body(value, choices[-1], package, at)
        elif origin is list and isinstance(value, list):
            for item in value:
                yield from self.check_body(item, arguments[0], package, f"{at}[]")
        elif origin is dict and isinstance(value, dict):
            for item in value.values():
                yield from self.check_body(item, arguments[1], package, f"{at}.*")
        elif hasattr(model, "_is_model") and isinstance(value, dict):
            yield from self.check_fields(value, model, package, at)
        elif not fits(value, model):
            yield f"{at} is no {getattr(model, '__name__', model)}"

    def check_fields(self, value: Json, model: Any, package: Any, at: str) -> Iterator[str]:
        # Making an instance is what fills in the table of fields.
        table = model()._attr_to_rest_field
        hints = {
            name: hint
            for base in model.__mro__[::-1]
            for name, hint in vars(base).get("__annotations__", {}).items()
        }
        fields = {field._rest_name: hints[name] for name, field in table.items()}
        for key, item in value.items():
            if key in fields:
                yield from self.check_body(item, fields[key], package, f"{at}.{key}")
            else:
                yield f"{at}.{key} is not in the SDK's {model.__name__}"


def fits(value: Any, model: Any) -> bool:
    if isinstance(model, type) and issubclass(model, Enum):
        # The SDK's own notes say that this list is no longer kept up.
        if model.__name__ == "VirtualMachineSizeTypes":
            return isinstance(value, str)
        return value in [choice.value for choice in model]
    kinds = {str: (str,), bool: (bool,), int: (int,), float: (int, float)}
    return model is Any or type(value) in kinds.get(model, ())


class Schemas:
    def __init__(self) -> None:
        self.validators: dict[str, Any] = {}
        validator = importlib.import_module("jsonschema").Draft4Validator
        for file in SCHEMAS.glob("azure-*.json"):
            document = json.loads(file.read_text())
            forbid_unknown_keys(document)
            for name, schema in document["resourceDefinitions"].items():
                self.validators[name] = validator(
                    {**schema, "definitions": document["definitions"]}
                )

    def check(self, collection: str, request: Json) -> Iterator[str]:
        validator = self.validators.get(CHILDREN.get(collection, collection))
        if validator and request["method"] == "PUT":
            envelope = {
                "name": request["path"].split("/")[-1],
                "type": validator.schema["properties"]["type"]["enum"][0],
                "apiVersion": dict(request["query"])["api-version"],
            }
            for error in validator.iter_errors(envelope | request["body"]):
                yield f"{error.json_path}: {error.message[:200]}"


def forbid_unknown_keys(schema: Any) -> None:
    if isinstance(schema, dict):
        if schema.get("type") == "object" and schema.get("properties"):
            schema.setdefault("additionalProperties", False)
        schema = list(schema.values())
    for part in schema if isinstance(schema, list) else []:
        forbid_unknown_keys(part)


def expand(pattern: str) -> list[str]:
    choices = re.search(r"\{(.*?)\}", pattern)
    if not choices:
        return [pattern]
    return [
        one
        for choice in choices[1].split(",")
        for one in expand(pattern.replace(choices[0], choice, 1))
    ]


def undocumented_permissions(requests: list[Json]) -> set[str]:
    written = re.findall(r"`(Microsoft\.[^`]+)`", (PROJECT / "docs/azure.md").read_text())
    documented = {action.lower() for pattern in written for action in expand(pattern)}
    needed = set()
    for request in requests:
        path = f"/providers/Microsoft.Resources{request['path']}".rsplit("/providers/", 1)[1]
        provider, *parts = path.split("/")
        verb = {"GET": "read", "DELETE": "delete", "POST": "action"}.get(request["method"], "write")
        needed.add("/".join([provider, *parts[::2], verb]).lower())
    return {f"docs/azure.md lacks the permission {action}" for action in needed - documented}


def faults_of(request: Json, sdk: Sdk, schemas: Schemas) -> Iterator[str]:
    yield from sdk.check_target(request)
    collection = request["path"].split("/")[-2]
    yield from schemas.check(collection, request)
    if model := MODELS.get(f"{request['method']} {collection}"):
        name, model = model.split(".")
        package = importlib.import_module(f"azure.mgmt.{name}.models")
        yield from sdk.check_body(request["body"], model, package, "$")


def prove_that_it_can_fail(sdk: Sdk, schemas: Schemas) -> None:
    bad: list[tuple[str, Json]] = [
        ("Compute/disk/a", {}),
        ("Compute/disks/a", {"properties": {"diskSizeGb": 1}}),
        ("Compute/disks/a", {"properties": {"diskSizeGB": "1"}}),
        ("Compute/disks/a", {"sku": {"name": "Premium"}}),
    ]
    if schemas.validators:
        bad.append(
            ("Network/natGateways/a", {"location": "a", "properties": {"publicIPAddresses": []}})
        )
    for path, body in bad:
        target = f"/subscriptions/s/resourceGroups/g/providers/Microsoft.{path}"
        request = {
            "method": "PUT",
            "path": target,
            "query": [("api-version", "2024-05-01")],
            "body": body,
        }
        if len(list(faults_of(request, sdk, schemas))) != 1:
            sys.exit(f"the check does not find exactly one fault in {request}")


def main(tools: str, log: str) -> None:
    # In place of this file's folder, where `import azure` would find this file.
    sys.path[0] = str(Path(tools) / "azure")
    sdk, schemas = Sdk(Path(tools)), Schemas()
    if not schemas.validators:
        print(f"azure: skipped the deployment schemas, because {SCHEMAS} is missing")
    prove_that_it_can_fail(sdk, schemas)
    requests: dict[str, Json] = {}
    with Path(log).open() as lines:
        for request in map(json.loads, lines):
            is_ours = request["headers"].get("user-agent", "").startswith("cloudup/")
            # The links to operations are Azure's own.
            is_link = re.search("/operation(s|results)/", request["path"])
            if request["cloud"] == "azure" and is_ours and not is_link:
                requests[
                    json.dumps([request[key] for key in ("method", "path", "query", "body")])
                ] = request
    faults = {
        f"{request['method']} {request['path'].split('/')[-2]}: {fault}"
        for request in requests.values()
        for fault in faults_of(request, sdk, schemas)
    }
    faults |= undocumented_permissions(list(requests.values()))
    print(f"azure: {len(requests)} different requests, {len(faults)} faults")
    if faults or not requests:
        sys.exit("\n".join(sorted(faults)))


if __name__ == "__main__":
    main(*sys.argv[1:])
