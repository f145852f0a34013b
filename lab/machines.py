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
    return [*on_gce(dump["gce"]), *on_linode(dump["linode"]), *on_azure(dump["azure"])]


def balancers(dump: Json) -> set[str]:
    google = {body["IPAddress"] for path, body in dump["gce"].items() if "/forwardingRules/" in path}
    addresses = dump["azure"].get("publicIPAddresses", [])
    return google | {body["properties"].get("ipAddress", "") for body in addresses if body["name"].endswith("-api")}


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


def on_azure(tables: Json) -> Iterator[Machine]:
    by_id = {body["id"].lower(): body["properties"] for rows in tables.values() for body in rows}
    for body in [*tables.get("virtualMachines", []), *tables.get("scaleSetInstances", [])]:
        own, disk = body["properties"], None
        if own["provisioningState"] != "Succeeded":
            continue
        if "instanceId" in body:
            endpoint, public = body["addresses"][0]["properties"], body["publicAddress"]
        else:
            interface = by_id[own["networkProfile"]["networkInterfaces"][0]["id"].lower()]
            endpoint = interface["ipConfigurations"][0]["properties"]
            public = by_id[endpoint["publicIPAddress"]["id"].lower()]["ipAddress"]
            for attached in own["storageProfile"]["dataDisks"]:
                source = by_id[attached["managedDisk"]["id"].lower()]
                disk = (source["uniqueId"], f"/dev/disk/azure/scsi1/lun{attached['lun']}")
        name, internal = own["osProfile"]["computerName"], endpoint["privateIPAddress"]
        answers = {
            "osProfile/computerName": name,
            "location": body["location"],
            "zone": body.get("zones", [""])[0],
            "vmSize": body["sku"]["name"] if "sku" in body else own["hardwareProfile"]["vmSize"],
            "resourceId": body["id"],
        }
        query = "api-version=2021-02-01&format=text"
        metadata = {f"/metadata/instance/compute/{key}?{query}": value for key, value in answers.items()}
        listed = {"publicIpAddresses": [{"frontendIpAddress": public, "privateIpAddress": internal}]}
        metadata["/metadata/loadbalancer?api-version=2021-02-01"] = {"loadbalancer": listed}
        data = body["customData"].encode()
        yield Machine("azure", own["vmId"], name, body["id"], data, internal, public, disk, metadata)
