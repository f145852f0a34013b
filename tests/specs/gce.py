#!/usr/bin/env python3
"""Checks cloudup's requests to Google against Google's discovery documents.

Usage: gce.py TOOLS LOG. Also lists the calls in the source that no request in the log reached.
"""

import json
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]

APIS = ["compute.v1", "iam.v1", "cloudresourcemanager.v1", "secretmanager.v1", "dns.v1"]
SOURCES = ["crates/clouds/src/gce", "tasks/src/gce", "models/src/gce"]
TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
}
FORMATS = {"int64": r"-?\d+", "uint64": r"\d+", "byte": r"[\w+/-]*=*"}
PARAMETERS = {"integer": r"-?\d+", "boolean": "true|false"}


@dataclass
class Method:
    api: Json
    spec: Json
    path: re.Pattern[str]

    def resolve(self, schema: Json) -> Json:
        resolved: Json = self.api["schemas"].get(schema.get("$ref"), schema)
        return resolved

    def check(self, request: Json) -> Iterator[str]:
        allowed = self.api["parameters"] | self.spec.get("parameters", {})
        query = dict(request["query"])
        for name, spec in allowed.items():
            if spec.get("required") and spec["location"] == "query" and name not in query:
                yield f"?{name} is missing"
        for name, value in query.items():
            spec = allowed.get(name, {})
            if spec.get("location") != "query":
                yield f"?{name} is unknown"
            elif not re.fullmatch(PARAMETERS.get(spec["type"], "(?s).*"), value):
                yield f"?{name} is no {spec['type']}"
            elif value not in spec.get("enum", [value]):
                yield f"?{name}={value} is not among {spec['enum']}"
        for path in mask_paths(query.get("fields", "")):
            if not self.has(self.spec["response"], path):
                yield f"?fields names the unknown {'/'.join(path)}"
        if request["body"] is not None:
            schema = self.spec.get("request", {"type": "object"})
            yield from self.check_value(request["body"], schema, "body")

    def has(self, schema: Json, path: list[str]) -> bool:
        for name in path:
            schema = self.resolve(schema)
            schema = self.resolve(schema.get("items", schema))
            schema = schema.get("properties", {}).get(name, schema.get("additionalProperties"))
            if schema is None:
                return False
        return True

    def check_value(self, value: object, schema: Json, at: str) -> Iterator[str]:
        schema = self.resolve(schema)
        if value is None or schema["type"] == "any":
            return
        if type(value) not in TYPES[schema["type"]]:
            yield f"{at} is no {schema['type']}"
        elif isinstance(value, list):
            for item in value:
                yield from self.check_value(item, schema["items"], f"{at}[]")
        elif isinstance(value, dict):
            for name, field in value.items():
                inner = schema.get("properties", {}).get(name, schema.get("additionalProperties"))
                if inner is None:
                    yield f"{at}.{name} is unknown"
                else:
                    yield from self.check_value(field, inner, f"{at}.{name}")
        elif value not in schema.get("enum", [value]):
            yield f"{at} = {value} is not among {schema['enum']}"
        elif isinstance(value, str):
            pattern = schema.get("pattern") or FORMATS.get(schema.get("format", ""))
            if pattern and not re.fullmatch(pattern, value):
                yield f"{at} does not match {pattern}"


def mask_paths(mask: str) -> Iterator[list[str]]:
    """`a(b,c/d)` gives a, a/b and a/c/d."""
    parents: list[list[str]] = [[]]
    path: list[str] = []
    for token in re.findall(r"[()]|[^(),]+", mask):
        if token == "(":
            parents.append(path)
        elif token == ")":
            parents.pop()
        else:
            path = parents[-1] + token.split("/")
            yield path


def methods_of(api: Json, resource: Json) -> Iterator[Method]:
    for spec in resource.get("methods", {}).values():
        path = "/" + api["servicePath"] + spec.get("flatPath", spec["path"])
        # A colon starts a verb, except in the id of a project that belongs to a domain.
        part = r"(?:[^/:]+\.[a-z]+:)?[^/:]+"
        yield Method(api, spec, re.compile(re.sub(r"\{[^}]+\}", lambda _: part, path)))
    for child in resource.get("resources", {}).values():
        yield from methods_of(api, child)


class Google:
    def __init__(self, tools: Path) -> None:
        folder = tools / "discovery/googleapiclient/discovery_cache/documents"
        apis = [json.loads((folder / f"{name}.json").read_text()) for name in APIS]
        self.methods = [method for api in apis for method in methods_of(api, api)]
        self.reached: dict[str, Method] = {}

    def check(self, request: Json) -> list[str]:
        for method in [*self.reached.values(), *self.methods]:
            is_same = method.spec["httpMethod"] == request["method"]
            if is_same and method.path.fullmatch(request["path"]):
                self.reached[method.spec["id"]] = method
                return [f"{method.spec['id']}: {fault}" for fault in method.check(request)]
        return [f"{request['method']} {request['path']} is no method"]

    def unreached(self, root: Path) -> Iterator[str]:
        """Paths are built as the program runs, so calls are recognised by their words."""
        names = {method.spec["id"].rsplit(".")[-1] for method in self.methods}
        verbs = {name for name in names if not name.islower()} | {"resize", "wait"}
        reached = [name.lower().replace(".region", ".") for name in self.reached]
        # A disk's PATCH is called `update`.
        if "compute.disks.update" in self.reached:
            reached.append("compute.disks.patch")
        for file in sorted(file for folder in SOURCES for file in (root / folder).rglob("*.rs")):
            source = file.read_text()
            if "auth" in file.parts or file.stem == "tests":
                continue
            calls = set(re.findall(r'["/:](\w+)"', source)) & verbs
            kind = re.search(r'const COLLECTION: &.*str = "(\w+)"', source)
            if kind:
                calls |= {call for sign, call in SIGNS.items() if sign in source}
            for call in sorted(calls):
                ending = f"{kind[1] if kind else ''}.{call}".lower()
                if not any(name.endswith(ending) for name in reached):
                    yield f"{file.relative_to(root)}: no test reaches {call}"


SIGNS = {
    "fn create(": "insert",
    ".delete()": "delete",
    ".put(": "update",
    "Method::PATCH": "patch",
    ".set_labels(": "setLabels",
}


def prove_that_it_can_fail(google: Google) -> None:
    path = "/compute/v1/projects/p/global/firewalls"
    good: Json = {"method": "POST", "path": path, "query": [], "body": {"name": "a"}}
    bad: list[Json] = [
        {"method": "PUT"},
        {"path": path + "z"},
        {"query": [["colour", "red"]]},
        {"query": [["fields", "error/errors(code,colour)"]]},
        {"body": {"allowed": [{"ipProtocol": "tcp"}]}},
        {"body": {"priority": "1"}},
        {"body": {"direction": "IN"}},
        {"body": {"name": "A"}},
    ]
    if google.check(good) or not all(google.check(good | change) for change in bad):
        sys.exit("gce: the check cannot tell a good request from a bad one")
    google.reached.clear()


def main(tools: str, log: str) -> None:
    google = Google(Path(tools))
    prove_that_it_can_fail(google)
    faults: set[str] = set()
    count = 0
    with Path(log).open() as lines:
        for request in map(json.loads, lines):
            agent = request["headers"].get("user-agent", "")
            if request["cloud"] == "gce" and agent.startswith("cloudup/"):
                count += 1
                faults.update(google.check(request))
    faults.update(google.unreached(Path(__file__).resolve().parents[2]))
    print(f"gce: {count} requests to {len(google.reached)} methods, {len(faults)} faults")
    if faults:
        sys.exit("\n".join(sorted(faults)))


if __name__ == "__main__":
    main(*sys.argv[1:])
