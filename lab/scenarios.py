"""What the lab shows. Each scenario starts from the cluster that the one before it left."""

import json
from collections.abc import Callable

from cluster import Lab, wait_until

SCENARIOS: dict[str, Callable[[Lab], None]] = {}
AZURE_CHARTS = ["azuredisk-csi-driver", "cloud-provider-azure"]
LISTEN = "trap exit TERM; nc -ll -p 80 -e sh -c 'echo hello' & wait"


def scenario(function: Callable[[Lab], None]) -> Callable[[Lab], None]:
    SCENARIOS[function.__name__] = function
    return function


def node_of(lab: Lab, group: str) -> str:
    (node,) = lab.get(f"nodes -l kops.k8s.io/instancegroup={group}")["items"]
    return str(node["metadata"]["name"])


def start_pod(lab: Lab, group: str) -> str:
    """Returns the address of a pod, named after the group, that answers on port 80."""
    container = {"name": "it", "image": "lab.test/busybox:1", "command": ["sh", "-c", LISTEN]}
    spec = {"nodeName": node_of(lab, group), "containers": [container], "tolerations": [{"operator": "Exists"}]}
    pod = json.dumps({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": group}, "spec": spec})
    wait_until(f"a pod is made on {group}", lambda: lab.kubectl("apply -f -", stdin=pod))
    wait_until("it runs", lambda: lab.kubectl(f"exec {group} -- sh -c true") is not None)
    wait_until("it has an address", lambda: lab.get(f"pod {group}").get("status", {}).get("podIP"))
    return str(lab.get(f"pod {group}")["status"]["podIP"])


def require_pods_to_meet(lab: Lab, one: str, other: str) -> None:
    start_pod(lab, one)
    call = f"exec {one} -- nc -w 20 {start_pod(lab, other)} 80"
    wait_until(f"a pod on {one} reaches one on {other}", lambda: lab.kubectl(call) == "hello\n")


def require_names_to_resolve(lab: Lab) -> None:
    name = "kubernetes.default.svc.cluster.local"
    wait_until("a pod finds a Service by name", lambda: lab.kubectl(f"exec nodes -- nslookup -type=a {name}"))


def remember(lab: Lab, name: str) -> None:
    secret = lab.kubectl(f"create secret generic {name} --from-literal=it=in-plain-text --dry-run=client -o json")
    wait_until(f"the Secret {name} is made", lambda: lab.kubectl("apply -f -", stdin=secret or ""))


def require_secret(lab: Lab, name: str) -> None:
    wait_until(f"the Secret {name} is there", lambda: lab.get(f"secret {name}"))


def destroy_member(lab: Lab, *, with_disk: bool) -> None:
    member = lab.members()[0].machine
    lab.sandbox.call("DELETE", f"/compute/v1/{member.path}")
    wait_until(f"{member.name} is gone", lambda: member.id not in lab.guests)
    if with_disk and member.disk:
        (disk,) = (path for path, it in lab.sandbox.dump()["gce"].items() if it.get("id") == member.disk[0])
        lab.sandbox.call("DELETE", f"/compute/v1/{disk}")


def wait_for_members(lab: Lab) -> None:
    wait_until("the members have joined", lambda: all(it.has_said("cloudup: joined") for it in lab.members()))


@scenario
def create(lab: Lab) -> None:
    """One control-plane machine and a node on GCP."""
    lab.add_manifests("cluster.yaml", "nodes.yaml")
    lab.update("--admin")
    assert lab.validate()["lastSnapshot"], "no snapshot has been taken"
    node = lab.get(f"node {node_of(lab, 'nodes')}")
    labels = node["metadata"]["labels"]
    assert labels["node-role.kubernetes.io/batch"] == "" and labels["topology.kubernetes.io/zone"] == "us-central1-a"
    assert [taint["key"] for taint in node["spec"]["taints"]] == ["batch"]
    assert node["status"]["capacity"]["pods"] == "50"
    require_pods_to_meet(lab, "nodes", "control-plane")
    require_names_to_resolve(lab)
    probe = lab.kubectl("exec nodes -- sh -c", "nc -w 15 169.254.169.254 80 </dev/null || echo kept out")
    assert probe == "kept out\n", "a pod reached the metadata service"
    remember(lab, "first")
    plain = lab.as_root(lab.members()[0], "grep -rl in-plain-text /var/lib/cloudup/disk/etcd || true")
    assert not plain, "a Secret is in etcd's files in plain text"
    lab.cloudup("update cluster --detailed-exitcode")


@scenario
def linode(lab: Lab) -> None:
    """A node on Linode joins, with no route to the addresses inside GCP."""
    lab.add_manifests("edge.yaml")
    lab.update()
    lab.validate()
    assert lab.get(f"node {node_of(lab, 'edge')}")["spec"]["providerID"].startswith("linode://")
    require_pods_to_meet(lab, "edge", "nodes")
    assert lab.kubectl("exec edge -- nc -w 30 100.64.0.1 443") is not None, "the kubernetes Service is out of reach"


@scenario
def replace(lab: Lab) -> None:
    """The control-plane machine is destroyed, and made again with its data."""
    destroy_member(lab, with_disk=False)
    lab.update()
    wait_until("the machine starts", lab.members)
    wait_for_members(lab)
    lab.validate()
    require_secret(lab, "first")


@scenario
def reboot(lab: Lab) -> None:
    """The control-plane machine loses power."""
    lab.as_root(lab.members()[0], "sync")
    lab.members()[0].power_cycle()
    wait_for_members(lab)
    lab.validate()
    require_secret(lab, "first")


@scenario
def renew(lab: Lab) -> None:
    """A certificate with a month left is renewed."""
    member = lab.members()[0]
    x509 = "openssl x509 -copy_extensions copyall"
    request = f"{x509} -x509toreq -in apiserver.crt -key apiserver.key"
    shorten = f"{request} | {x509} -req -CA ca.crt -CAkey ca.key -days 30 -out short.crt"
    lab.as_root(member, f"cd /etc/kubernetes/pki && {shorten} && mv short.crt apiserver.crt")
    served = "openssl s_client -connect localhost:443 </dev/null 2>&1 | openssl x509 -checkend 31000000 2>&1 || true"
    wait_until("the short one is served", lambda: "will expire" in lab.as_root(member, served))
    lab.as_root(member, "systemctl start cloudup-upkeep")
    wait_until("one for a year is served", lambda: "will not expire" in lab.as_root(member, served))
    lab.validate()


@scenario
def restore(lab: Lab) -> None:
    """A backup undoes what came after it."""
    lab.cloudup("backup")
    remember(lab, "later")
    lab.cloudup("restore --yes")
    require_secret(lab, "first")
    assert lab.kubectl("get secret later --ignore-not-found") == "", "the restore kept a later Secret"
    lab.update()
    lab.validate()


@scenario
def disaster(lab: Lab) -> None:
    """The only member loses its disk too. It founds no second cluster, and a backup brings it back."""
    lab.cloudup("backup --before now")
    lab.cloudup("backup")
    destroy_member(lab, with_disk=True)
    lab.update()
    wait_until("the blank disk waits", lambda: lab.members()[0].has_said("if none has data"))
    lab.cloudup("restore --yes")
    wait_for_members(lab)
    lab.update()
    lab.validate()
    require_secret(lab, "first")


@scenario
def three(lab: Lab) -> None:
    """Three members join one by one. Run it in place of `create`."""
    lab.add_manifests("cluster.yaml", "members.yaml")
    lab.update("--admin")
    assert len(lab.validate()["nodes"]) == 3
    remember(lab, "first")


@scenario
def lose_member(lab: Lab) -> None:
    """After `three`: one member loses its disk, and gets the data from the others."""
    destroy_member(lab, with_disk=True)
    require_secret(lab, "first")
    lab.update()
    wait_for_members(lab)
    assert len(lab.validate()["nodes"]) == 3


@scenario
def azure(lab: Lab) -> None:
    """One control-plane machine and a scale set on Azure. Run it alone."""
    lab.add_manifests("cluster.yaml", "nodes.yaml")
    subscription = "azure: {subscriptionId: 00000000-0000-0000-0000-000000000000}"
    lab.edit_manifest("cluster.yaml", "gce\n  project: lab-project", "azure")
    lab.edit_manifest("cluster.yaml", "gcpPDCSIDriver: {enabled: false}", subscription)
    lab.edit_manifest("cluster.yaml", "region: us-central1", "region: eastus")
    for name in ("cluster.yaml", "nodes.yaml"):
        lab.edit_manifest(name, "us-central1-a", "eastus-1")
    lab.update("--admin")
    wait_until("only the charts that cannot be downloaded are missing", lambda: lab.failures() == AZURE_CHARTS)
    node = lab.get(f"node {node_of(lab, 'nodes')}")
    assert "/virtualMachineScaleSets/" in node["spec"]["providerID"]
    assert node["metadata"]["labels"]["topology.kubernetes.io/zone"] == "eastus-1"
    require_pods_to_meet(lab, "nodes", "control-plane")
    require_names_to_resolve(lab)
    lab.cloudup("update cluster --detailed-exitcode")
