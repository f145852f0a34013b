"""Checks cloudup's requests to Linode against three descriptions that Linode publishes.

The API description inside linode-cli is current and names every operation and field. The OpenAPI
document is older, but has the enums and limits. The validation schemas cover the newer interfaces.
The calls must also be exactly those that docs/linode.md lists.
"""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jsonschema
import linodecli

Json = dict[str, Any]

HERE = Path(__file__).resolve().parent
OPENAPI = HERE.parents[2] / "shared/cloud-apis/specs/linode-openapi-4.189.0-subset.json"
MANUAL = HERE.parents[1] / "docs/linode.md"
TYPES: dict[str, type] = {"string": str, "integer": int, "boolean": bool, "array": list}

# Where Linode's descriptions disagree with its recorded behaviour, or describe a web form.
EXCUSED = {
    # The OpenAPI document gives this list pages, and linode-cli's description forgets them.
    "GET nodebalancers/*/configs": [r"^\?page(=\d+|_size=500) "],
    "POST linode/instances": [
        # The OpenAPI document predates the newer interfaces.
        "'purpose' is a required property",
        # Recorded requests for the older ones have neither field.
        r"\.vpc_id: VPC is required",
        r"\.ipv4: A VPC interface must have an IPv4",
    ],
    "POST networking/firewalls/*/devices": ["'linode_interface' is not one of"],
    # The recorded request has none.
    "POST volumes/*/attach": ["config_id is a required field"],
}


def operation(method: str, path: str) -> str:
    path = re.sub(r"^/(v4|\{apiVersion\})/", "", path)
    path = re.sub(r"(?<=^images/).+|\{\w+\}|\b\d+\b", "*", path)
    return f"{method.upper()} {path}"


def current_operations() -> Json:
    linodecli.cli.load_baked()
    groups = (group for group in linodecli.cli.ops.values() if isinstance(group, dict))
    return {operation(it.method, it.url_path): it for group in groups for it in group.values()}


def openapi_bodies() -> Json:
    if not OPENAPI.exists():
        print("linode: skipped the OpenAPI document, which is missing from ../shared")
        return {}
    return {
        operation(method, path): spec["requestBody"]["content"]["application/json"]["schema"]
        for path, methods in json.loads(OPENAPI.read_text())["paths"].items()
        for method, spec in methods.items()
        if "requestBody" in spec
    }


def filtered_fields(term: Any) -> Iterator[str]:
    for key, value in term.items():
        if key in ("+or", "+and"):
            yield from (field for part in value for field in filtered_fields(part))
        else:
            yield key


def check_reading(request: Json, spec: Any) -> Iterator[str]:
    for name, value in request["query"]:
        allowed = {"page": range(1, 1000), "page_size": range(25, 501)}.get(name, range(0))
        if int(value) not in allowed or not spec.response_model.is_paginated:
            yield f"?{name}={value} is not allowed"
    for field in filtered_fields(json.loads(request["headers"].get("x-filter", "{}"))):
        if not any(it.name == field and it.filterable for it in spec.response_model.attrs):
            yield f"{field} is not filterable"


def check_fields(body: Json, arguments: Json, prefix: str = "") -> Iterator[str]:
    for name, value in body.items():
        path = prefix + name
        if any(other.startswith(path + ".") for other in arguments):
            for item in value if isinstance(value, list) else [value]:
                yield from check_fields(item, arguments, path + ".")
        elif path not in arguments or arguments[path].read_only:
            yield f"{path} is unknown"
        elif not isinstance(value, TYPES.get(arguments[path].datatype, object)):
            yield f"{path} is not of type {arguments[path].datatype}"


def check_schema(body: Json, schema: Json, arguments: Json) -> Iterator[str]:
    for error in jsonschema.Draft7Validator(schema).iter_errors(body):
        place = [part for part in error.path if isinstance(part, str)]
        if error.validator != "additionalProperties":
            yield f"{'.'.join(place)}: {error.message}"
            continue
        # Each part of an `allOf` forbids the fields of the others, and some fields are newer.
        for name in set(error.instance) - set(error.schema.get("properties", {})):
            path = ".".join([*place, name])
            if not any(f"{other}.".startswith(f"{path}.") for other in arguments):
                yield f"{path} is unknown"


def validate(pairs: list[tuple[str, Any]]) -> list[list[str]]:
    command = ["node", str(HERE / "linode_validation.cjs")]
    output = subprocess.check_output(command, input=json.dumps(pairs), text=True)
    complaints: list[list[str]] = json.loads(output)
    return complaints


def mismatches(requests: list[Json], current: Json, bodies: Json) -> set[str]:
    names = [operation(it["method"], it["path"]) for it in requests]
    complaints = validate([(name, it["body"]) for name, it in zip(names, requests, strict=True)])
    found = set()
    for name, request, problems in zip(names, requests, complaints, strict=True):
        if name not in current:
            found.add(f"{name}: there is no such operation")
            continue
        spec, body = current[name], request["body"] or {}
        arguments = {argument.path: argument for argument in spec.args}
        problems += [*check_reading(request, spec), *check_fields(body, arguments)]
        problems += check_schema(body, bodies.get(name, {}), arguments)
        excuses = EXCUSED.get(name, [])
        found |= {f"{name}: {it}" for it in problems if not any(re.search(e, it) for e in excuses)}
    return found


def prove_that_it_can_fail(current: Json, bodies: Json) -> None:
    volume: Json = {"label": "disk", "region": "us-ord", "size": 10}
    good: Json = {"method": "POST", "path": "/v4/volumes", "query": [], "headers": {}, "body": volume}
    listing = good | {"method": "GET", "body": None}
    assert not mismatches([good, listing], current, bodies)
    for bad in [
        good | {"path": "/v4/disks"},
        good | {"body": volume | {"sise": 10}},
        good | {"body": volume | {"size": "10"}},
        good | {"body": volume | {"encryption": "on"}},
        listing | {"query": [["page_size", "501"]]},
        listing | {"headers": {"x-filter": '{"+or": [{"size": 10}]}'}},
    ]:
        assert mismatches([bad], current, bodies), f"this passed: {bad}"


def documented_calls() -> set[str]:
    rows = re.findall(r"^\| `([^`]+)` \| ([A-Z, ]+) \|", MANUAL.read_text(), re.MULTILINE)
    return {operation(it, path) for path, methods in rows for it in methods.split(", ")}


def main() -> None:
    current, bodies = current_operations(), openapi_bodies()
    prove_that_it_can_fail(current, bodies)
    distinct = {}
    with Path(sys.argv[1]).open() as log:
        for it in map(json.loads, log):
            if it["cloud"] == "linode" and it["headers"].get("user-agent", "").startswith("cloudup"):
                parts = [it["path"], it["query"], it["headers"].get("x-filter"), it["body"]]
                distinct[it["method"], json.dumps(parts)] = it
    reached = {operation(it["method"], it["path"]) for it in distinct.values()}
    problems = mismatches(list(distinct.values()), current, bodies)
    problems |= {f"{it}: no test reaches it" for it in documented_calls() - reached}
    problems |= {f"{it}: docs/linode.md lacks it" for it in reached - documented_calls()}
    for problem in sorted(problems):
        print(f"linode: {problem}")
    print(f"linode: {len(distinct)} requests, {len(reached)} calls, {len(problems)} problems")
    sys.exit(bool(problems))


if __name__ == "__main__":
    main()
