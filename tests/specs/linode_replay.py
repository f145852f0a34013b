"""Sends the requests of real recordings to the emulator at LINODE_URL, and compares the replies.

Usage: linode_replay.py RECORDINGS. Every recorded field must be there, with the recorded value
unless Linode chooses it.
"""

import json
import os
import re
import sys
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Json = dict[str, Any]

# Calls that neither cloudup nor the emulator knows.
OUTSIDE = re.compile(
    r"^(account|tags)|^linode/instances/\d+/(configs|disks|ips|volumes|resize|rebuild)"
    r"|/(rebuild|assign|unassign)$"
)
# Values that differ between accounts, moments or plans, or that the recordings replace.
CHOSEN = {
    "address", "alerts", "capabilities", "created", "fingerprint", "host_uuid", "hostname", "ipv4",
    "ipv6", "maintenance_policy", "specs", "status", "updated", "url",
}  # fmt: skip
# A region that the emulator lacks, and a private address that the recording replaced.
STAND_INS = {"pl-labkrk-2": "us-ord", "192.0.2.0:8080": "192.168.128.9:8080"}
# Exchanges that show the effect of a call or a field that is outside.
SKIPPED = {"nodebalancer-vpc #18", "placement-group #8", "subnet-with-instance #4", "vpc-errors #2"}


def call(method: str, path: str, body: Any, headers: Json | None = None) -> tuple[int, Any]:
    headers = (headers or {}) | {"content-type": "application/json"}
    headers["authorization"] = f"Bearer {os.environ['LINODE_TOKEN']}"
    data = None if body is None else json.dumps(body).encode()
    url = f"{os.environ['LINODE_URL']}/v4/{path}"
    try:
        with urllib.request.urlopen(urllib.request.Request(url, data, headers, method=method)) as it:
            return it.status, json.load(it)
    except urllib.error.HTTPError as error:
        return error.code, json.load(error)


class Replay:
    def __init__(self, firewall: int) -> None:
        self.firewall = firewall
        self.ids: dict[int, int] = {}
        self.made: list[str] = []

    def translated(self, value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            return {name: self.translated(it, name) for name, it in value.items()}
        if isinstance(value, list):
            return [self.translated(it) for it in value]
        if isinstance(value, str):
            return STAND_INS.get(value, value)
        # Recordings use a firewall that their test suite made earlier.
        unknown = self.firewall if key == "firewall_id" else value
        return self.ids.get(value, unknown) if isinstance(value, int) else value

    def differences(self, real: Any, ours: Any, place: str) -> Iterator[str]:
        key = place.rsplit(".", 1)[-1]
        if key == "tags" and isinstance(real, list):
            real, ours = sorted(real), sorted(ours)
        if key in CHOSEN:
            if type(real) is not type(ours):
                yield f"{place}: {real!r} and {ours!r} differ in type"
        elif isinstance(real, dict) and isinstance(ours, dict):
            for name, value in real.items():
                yield from self.differences(value, ours.get(name, ...), f"{place}.{name}")
        elif isinstance(real, list) and isinstance(ours, list) and len(real) == len(ours):
            for one, other in zip(real, ours, strict=True):
                yield from self.differences(one, other, place)
        elif re.search(r"(^|_)id$", key) and isinstance(real, int) and isinstance(ours, int):
            if self.ids.setdefault(real, ours) != ours:
                yield f"{place} refers to something else"
        elif STAND_INS.get(str(real), real) != ours:
            yield f"{place}: Linode gave {real!r}, and the emulator {ours!r}"

    def exchange(self, recorded: Json, path: str) -> list[str]:
        path = re.sub(r"(?<=/)\d+", lambda it: str(self.translated(int(it[0]))), path)
        wanted = json.loads(recorded["request_headers"].get("x-filter", "{}"))
        headers = {"x-filter": json.dumps(self.translated(wanted))}
        body = self.translated(recorded["request_body"])
        status, reply = call(recorded["method"], path, body, headers)
        if recorded["method"] == "POST" and "id" in reply:
            self.made.append(f"{path}/{reply['id']}")
        if status != recorded["status"]:
            return [f"status: Linode gave {recorded['status']}, and the emulator {status} {reply}"]
        return list(self.differences(recorded["response_body"], reply, "reply"))


def main() -> None:
    policies = {"inbound_policy": "DROP", "outbound_policy": "DROP"}
    _, firewall = call("POST", "networking/firewalls", {"label": "suite", "rules": policies})
    compared, problems = 0, []
    for file in sorted(Path(sys.argv[1]).glob("*.json")):
        replay = Replay(firewall["id"])
        for at, recorded in enumerate(json.loads(file.read_text())["exchanges"]):
            path = recorded["url"].split("/v4beta/")[1]
            if OUTSIDE.search(path.split("?")[0]) or f"{file.stem} #{at}" in SKIPPED:
                continue
            # Lets the sandbox finish what the recorded test waited for.
            time.sleep(0.05)
            compared += 1
            problems += [f"{file.stem} #{at} {it}" for it in replay.exchange(recorded, path)]
        for path in reversed(replay.made):
            call("DELETE", path, None)
    print("\n".join(problems) or f"{compared} replies agree")
    sys.exit(bool(problems) or not compared)


if __name__ == "__main__":
    main()
