"""Sends the requests of real recordings to the Google emulator, and compares the replies.

Usage: gce_replay.py RECORDINGS. A resource that a recording makes and then reads must have every
recorded field, with the recorded value unless Google chooses it.
"""

import json
import os
import re
import sys
import urllib.error
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

BASE = os.environ["GOOGLE_IAM_CUSTOM_ENDPOINT"].removesuffix("/v1/")
# Kinds and calls that cloudup does not use, and what the recordings build on them.
OUTSIDE = re.compile("urlMaps|Proxies|targetVpnGateways|forwardingRules|Peering|IamPolicy")
# Values that differ between projects or moments, or that the recordings replace.
CHOSEN = re.compile(
    r"(?i)(^id|Id|fingerprint|etag|Time|Timestamp|^address|networkIP|natIP|gatewayAddress"
    r"|nameServers|cpuPlatform)$"
)
# Fields of the beta API, of features that are outside, and the list of all regions' subnets.
LEFT_OUT = {
    "iap", "internalIpv6Range", "networkProfile", "peerings", "resourceStatus", "satisfiesPzi",
    "shieldedVmConfig", "shieldedVmIntegrityPolicy", "subnetworks", "usedBy",
    "guestOsFeatures", "licenses",
}  # fmt: skip
# Their placeholders give several resources one name.
AMBIGUOUS = {"instancegroup-unmanaged", "router-nat-errors"}


def call(method: str, path: str, body: object) -> tuple[int, Any]:
    data = json.dumps(body or {}).encode() if method != "GET" else None
    headers = {"authorization": "Bearer sandbox", "content-type": "application/json"}
    try:
        reply = urllib.request.urlopen(
            urllib.request.Request(BASE + path, data, headers, method=method)
        )
    except urllib.error.HTTPError as refusal:
        return refusal.code, json.load(refusal)
    return reply.status, json.load(reply)


def write(method: str, path: str, body: Any, query: str = "") -> tuple[int, Any]:
    """Sends the emulator's fingerprint in place of the recorded one, and waits for the end."""
    for field in {"fingerprint", "labelFingerprint"} & set(body or {}):
        body[field] = call("GET", path.removesuffix("/setLabels"), None)[1].get(field)
    status, reply = call(method, f"{path}?{query}", body)
    while reply.get("status") == "RUNNING":
        reply = call("POST", reply["selfLink"].split(".com", 1)[1] + "/wait", None)[1]
    return reply.get("httpErrorStatusCode", status), reply


def differences(real: Any, ours: Any, at: str) -> Iterator[str]:
    if isinstance(real, dict) and isinstance(ours, dict):
        for key in real.keys() - LEFT_OUT:
            if key not in ours:
                yield f"{at}.{key} is missing: {json.dumps(real[key])[:100]}"
            elif not CHOSEN.search(key):
                yield from differences(real[key], ours[key], f"{at}.{key}")
    elif isinstance(real, list) and isinstance(ours, list) and len(real) == len(ours):
        for one, other in zip(real, ours, strict=True):
            yield from differences(one, other, f"{at}[]")
    elif real != ours:
        yield f"{at} is {json.dumps(ours)[:100]}, not {json.dumps(real)[:100]}"


def load(file: Path) -> Any:
    """Each recording gets a project of its own, and names in place of its placeholders."""
    text = re.sub(r"\$\{projectId\}|example-project", file.stem[:30], file.read_text())
    text = re.sub(r"\$\{(\w+)\}", lambda found: found[1].lower(), text)
    return json.loads(re.sub(r"/(compute|dns)/(beta|v1beta2)/", r"/\1/v1/", text))


def replay(exchanges: list[Any], compared: list[str]) -> Iterator[str]:
    made: set[str] = set()
    for exchange in exchanges:
        method, body, real = (exchange[key] for key in ["method", "request_body", "response_body"])
        path, _, query = exchange["url"].split(".com", 1)[1].partition("?")
        if OUTSIDE.search(path) or "/operations/" in path or exchange["status"] != 200:
            continue
        if method == "GET" and path in made:
            compared.append(path)
            yield from differences(real, call(method, path, None)[1], path.split("/")[-2])
        elif method == "DELETE":
            made.discard(path)
        elif method != "GET" and body is not None:
            status, reply = write(method, path, body, query)
            if status != 200:
                yield f"{method} {path} is refused: {reply['error']}"
            made.add(f"{path}/{reply.get('email', body.get('name'))}")


def main(folder: str) -> None:
    compared: list[str] = []
    faults: set[str] = set()
    for file in sorted(Path(folder).glob("*.json")):
        recording = load(file)
        if recording["provenance"] == "mock" or file.stem in AMBIGUOUS:
            continue
        if '/global/networks", ' not in json.dumps(recording).replace("?alt=json", ""):
            network = {"name": "networkid", "autoCreateSubnetworks": False}
            write("POST", f"/compute/v1/projects/{file.stem[:30]}/global/networks", network)
        faults.update(f"{file.stem}: {it}" for it in replay(recording["exchanges"], compared))
    print(f"{len(compared)} replies about {len(set(compared))} resources, {len(faults)} faults")
    if faults or not compared:
        sys.exit("\n".join(sorted(faults)))


if __name__ == "__main__":
    main(*sys.argv[1:])
