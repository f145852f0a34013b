"""Reads the sandbox's machines as the clouds would start them."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Machine:
    cloud: str
    id: str
    name: str
    # Its path in the cloud's API.
    path: str
    user_data: bytes
    internal: str
    public: str | None
    # The id of its data disk, and the path at which it appears.
    disk: tuple[str, str] | None
    # What the cloud's metadata service tells it, by path.
    metadata: Json


def read(dump: Json) -> list[Machine]:
    return [*on_gce(dump["gce"]), *on_linode(dump["linode"])]


def balancers(dump: Json) -> set[str]:
    return {body["IPAddress"] for path, body in dump["gce"].items() if "/forwardingRules/" in path}


def on_gce(resources: Json) -> Iterator[Machine]:
    for path, body in resources.items():
        if "/instances/" not in path or body.get("status") != "RUNNING":
            continue
        interface = body["networkInterfaces"][0]
        public = interface.get("accessConfigs", [{}])[0].get("natIP")
        items = {item["key"]: item["value"] for item in body["metadata"]["items"]}
        disk = None
        for attached in body["disks"]:
            if not attached["autoDelete"]:
                source = resources["projects/" + attached["source"].split("/projects/")[1]]
                disk = (source["id"], "/dev/disk/by-id/google-" + attached["deviceName"])
        answers = {
            "instance/name": body["name"],
            "instance/zone": body["zone"].split("/v1/")[1],
            "instance/machine-type": body["machineType"].split("/v1/")[1],
            "instance/network-interfaces/0/access-configs/0/external-ip": public,
            "instance/service-accounts/default/token": {"access_token": body["serviceAccounts"][0]["email"]},
            "project/project-id": path.split("/")[1],
        }
        metadata = {f"/computeMetadata/v1/{key}": value for key, value in answers.items()}
        data = items["user-data"].encode()
        yield Machine("gce", body["id"], body["name"], path, data, interface["networkIP"], public, disk, metadata)


def on_linode(tables: Json) -> Iterator[Machine]:
    for body in tables.get("instances", []):
        if body["status"] != "running":
            continue
        public = body["ipv4"][0]
        metadata = {
            "/v1/token": "token",
            "/v1/instance": {key: body[key] for key in ("id", "label", "region", "type")},
            "/v1/network": {"ipv4": {"public": [f"{public}/32"]}},
        }
        data, path = base64.b64decode(body["user_data"]), f"linode/instances/{body['id']}"
        yield Machine("linode", str(body["id"]), body["label"], path, data, public, public, None, metadata)
