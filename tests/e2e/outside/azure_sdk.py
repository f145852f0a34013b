"""Reads and changes a cluster with Microsoft's SDK. Usage: azure_sdk.py read|change GROUP."""

import json
import os
import sys
from typing import Any

from azure.core.pipeline.policies import HeadersPolicy
from azure.mgmt.authorization import AuthorizationManagementClient
from azure.mgmt.compute import ComputeManagementClient
from azure.mgmt.msi import ManagedServiceIdentityClient
from azure.mgmt.network import NetworkManagementClient
from azure.mgmt.resource.resources import ResourceManagementClient

SUBSCRIPTION = "00000000-0000-0000-0000-000000000000"


def connect(client: Any) -> Any:
    # The SDK's own policy sends a token only over HTTPS, so the sandbox's goes as a plain header.
    token = HeadersPolicy({"Authorization": f"Bearer {os.environ['AZURE_ACCESS_TOKEN']}"})
    endpoint = os.environ["AZURE_RESOURCE_MANAGER_ENDPOINT"]
    return client(
        object(),
        SUBSCRIPTION,
        base_url=endpoint,
        authentication_policy=token,
        polling_interval=0.02,
    )


compute, network = connect(ComputeManagementClient), connect(NetworkManagementClient)


def read(group: str) -> None:
    [scale_set] = compute.virtual_machine_scale_sets.list(group)
    [machine] = compute.virtual_machines.list(group)
    [balancer] = network.load_balancers.list(group)
    [firewall] = network.network_security_groups.list(group)
    [identity] = connect(
        ManagedServiceIdentityClient
    ).user_assigned_identities.list_by_resource_group(group)
    grants = connect(AuthorizationManagementClient).role_assignments.list_for_resource_group(group)
    instances = list(compute.virtual_machine_scale_set_vms.list(group, scale_set.name))
    lasting = compute.disks.get(
        group, machine.storage_profile.data_disks[0].managed_disk.id.split("/")[-1]
    )
    summary = {
        "team": connect(ResourceManagementClient).resource_groups.get(group).tags["team"],
        "capacity": scale_set.sku.capacity,
        "instances": len(instances),
        "latest": all(instance.latest_model_applied for instance in instances),
        "size": scale_set.sku.name,
        "etcd": [lasting.disk_size_gb, lasting.disk_state],
        "ports": [rule.frontend_port for rule in balancer.load_balancing_rules],
        "ranges": [
            it.address_prefix for net in network.virtual_networks.list(group) for it in net.subnets
        ],
        "web": any(rule.name == "web" for rule in firewall.security_rules),
        "grants": sum(grant.principal_id == identity.principal_id for grant in grants),
    }
    print(json.dumps(summary))


def change(group: str) -> None:
    [scale_set] = compute.virtual_machine_scale_sets.list(group)
    scale_set.sku.name, scale_set.sku.capacity = "Standard_B4ms", 4
    compute.virtual_machine_scale_sets.begin_create_or_update(
        group, scale_set.name, scale_set
    ).result()
    first = next(iter(compute.virtual_machine_scale_set_vms.list(group, scale_set.name)))
    compute.virtual_machine_scale_set_vms.begin_delete(
        group, scale_set.name, first.instance_id
    ).result()

    [firewall] = network.network_security_groups.list(group)
    web = {
        "priority": 500,
        "direction": "Inbound",
        "access": "Allow",
        "protocol": "Tcp",
        "sourceAddressPrefix": "Internet",
        "sourcePortRange": "*",
        "destinationAddressPrefix": "*",
        "destinationPortRange": "80",
    }
    network.security_rules.begin_create_or_update(
        group, firewall.name, "web", {"properties": web}
    ).result()
    network.security_rules.begin_delete(group, firewall.name, "cloudup-ssh").result()


if __name__ == "__main__":
    {"read": read, "change": change}[sys.argv[1]](sys.argv[2])
