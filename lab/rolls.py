"""Scenarios that replace and upgrade machines."""

import json
import shutil

from cluster import Lab, log
from scenarios import (
    node_of,
    remember,
    require_names_to_resolve,
    require_pods_to_meet,
    require_secret,
    scenario,
    start_pod,
)

PATIENTLY = "--yes --validation-timeout 45m"


def uid_of(lab: Lab, group: str) -> str:
    return str(lab.get(f"node {node_of(lab, group)}")["metadata"]["uid"])


def pod_limit(lab: Lab) -> str:
    return str(lab.get(f"node {node_of(lab, 'nodes')}")["status"]["capacity"]["pods"])


def versions(lab: Lab) -> list[str]:
    return [node["status"]["nodeInfo"]["kubeletVersion"][:5] for node in lab.get("nodes")["items"]]


@scenario
def in_place(lab: Lab) -> None:
    """A kubelet setting changes on a node that is drained and kept."""
    before = uid_of(lab, "nodes")
    lab.edit_manifest("nodes.yaml", "maxPods: 50", "maxPods: 60\n  rollingUpdate: {strategy: InPlace}")
    lab.cloudup(f"reconcile cluster -f manifests {PATIENTLY}")
    assert (uid_of(lab, "nodes"), pod_limit(lab)) == (before, "60")
    lab.edit_manifest("nodes.yaml", "\n  rollingUpdate: {strategy: InPlace}", "")
    lab.update()
    lab.validate()


def roll(lab: Lab, groups: list[str]) -> None:
    before = {uid_of(lab, group) for group in groups}
    lab.cloudup(f"rolling-update cluster --force --instance-group {','.join(groups)} {PATIENTLY}")
    assert before.isdisjoint(uid_of(lab, group) for group in groups)
    lab.validate()


@scenario
def roll_nodes(lab: Lab) -> None:
    """Every node is drained and replaced."""
    workers = lab.get("nodes -l !node-role.kubernetes.io/control-plane")["items"]
    start_pod(lab, "nodes")
    roll(lab, [node["metadata"]["labels"]["cloudup.dev/group"] for node in workers])
    assert not lab.get("pod nodes"), "the pod was not evicted"


@scenario
def roll_members(lab: Lab) -> None:
    """Each control-plane machine is replaced in turn, and keeps its data."""
    members = lab.get("nodes -l node-role.kubernetes.io/control-plane")["items"]
    roll(lab, [node["metadata"]["labels"]["cloudup.dev/group"] for node in members])
    require_secret(lab, "first")


@scenario
def upgrade(lab: Lab) -> None:
    """A new cluster goes from Kubernetes 1.33 to 1.34. Run it alone, or in place of `create`."""
    lab.add_manifests("cluster.yaml", "nodes.yaml")
    lab.edit_manifest("cluster.yaml", "1.34.3", "1.33.4")
    lab.update("--admin")
    lab.validate()
    assert versions(lab) == ["v1.33", "v1.33"]
    remember(lab, "first")
    start_pod(lab, "nodes")
    lab.edit_manifest("cluster.yaml", "1.33.4", "1.34.3")
    lab.cloudup(f"reconcile cluster -f manifests {PATIENTLY}")
    assert versions(lab) == ["v1.34", "v1.34"]
    assert not lab.get("pod nodes"), "the pod was not evicted"
    require_secret(lab, "first")
    lab.validate()
    require_pods_to_meet(lab, "nodes", "control-plane")


@scenario
def rotate(lab: Lab) -> None:
    """Every credential is replaced, in three stages. The first ones then no longer work."""
    first = lab.folder / "first-kubeconfig"
    shutil.copy(lab.variables["KUBECONFIG"], first)
    token = (lab.kubectl("create token default --duration 24h") or "").strip()
    review = json.dumps({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "spec": {"token": token}})

    def still_work() -> list[bool]:
        status = json.loads(lab.kubectl("create -o json -f -", stdin=review) or "{}")["status"]
        login = lab.kubectl(f"get nodes --kubeconfig {first} --insecure-skip-tls-verify")
        return [status.get("authenticated", False), login is not None]

    for stage in (1, 2, 3):
        lab.cloudup(f"rotate credentials {PATIENTLY}")
        require_secret(lab, "first")
        lab.cloudup("export kubeconfig --admin")
        lab.validate()
        assert still_work() == [stage < 3] * 2
        trusted = lab.get("configmap -n kube-system extension-apiserver-authentication")["data"]
        for key in ("client-ca-file", "requestheader-client-ca-file"):
            assert trusted[key].count("BEGIN CERTIFICATE") == (2 if stage < 3 else 1), key
        log(f"stage {stage} is done")
    require_pods_to_meet(lab, "nodes", "control-plane")
    require_names_to_resolve(lab)
    lab.cloudup("update cluster --detailed-exitcode")
