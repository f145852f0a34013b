"""Admits machines, and keeps Nodes, join tokens and add-ons in step with the cloudup-settings ConfigMap."""

import base64
import hashlib
import http.client
import json
import os
import re
import socket
import ssl
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import yaml

Json = dict[str, Any]
PREFIX = "cloudup.dev/"
CONTROL_PLANE = "node-role.kubernetes.io/control-plane"
SYSTEM = "/api/v1/namespaces/kube-system"
REQUESTS = "/apis/certificates.k8s.io/v1/certificatesigningrequests"


def call(method: str, path: str, body: object = None, form: str = "", **query: str) -> Json:
    # The kubeconfig is read each time, because its certificate is renewed.
    config = yaml.safe_load(Path(os.environ["KUBECONFIG"]).read_text())
    cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.load_verify_locations(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
    with os.fdopen(os.memfd_create("key"), "wb", 0) as file:
        file.write(b"".join(base64.b64decode(user[f"client-{it}-data"]) for it in ("certificate", "key")))
        tls.load_cert_chain(f"/dev/fd/{file.fileno()}")
    server = http.client.HTTPSConnection(cluster["server"].removeprefix("https://"), context=tls, timeout=60)
    headers = {"Content-Type": f"application/{form}"} if form else {}
    server.request(method, f"{path}?{urlencode(query)}", json.dumps(body) if body else None, headers)
    reply = server.getresponse()
    answer: Json = json.load(reply)
    if reply.status == 404 and not body:
        return {}
    if reply.status >= 300:
        raise OSError(answer.get("message"))
    return answer


def path_of(item: Json) -> str:
    folder = SYSTEM if item["apiVersion"] == "v1" else f"/apis/{item['apiVersion']}"
    return f"{folder}/{item['kind'].lower()}s/{item['metadata']['name']}"


def apply(item: Json) -> None:
    call("PATCH", path_of(item), item, "apply-patch+yaml", fieldManager="cloudup", force="true")


def load(name: str) -> Json:
    return dict(call("GET", f"{SYSTEM}/configmaps/{name}").get("data", {}))


def store(name: str, data: Json) -> None:
    if data != load(name):
        apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data})


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:10]


def written(item: Json) -> str:
    return str(item.get("metadata", {}).get("annotations", {}).get(PREFIX + "written", ""))


def empty_inbox() -> None:
    """Applies what arrived over SSH, unless the API has been given something newer since."""
    for file in sorted(Path(sys.argv[1]).glob("*.json")):
        for item in json.loads(file.read_text()):
            if written(item) >= written(call("GET", path_of(item))):
                apply(item)
        file.unlink()


def node_patch(node: Json, group: Json) -> Json:
    """Sets the group's labels, annotations and taints, and removes only those set before."""
    metadata = node["metadata"]
    before = json.loads(metadata.get("annotations", {}).get(PREFIX + "managed", "{}"))
    changes = {it: {**dict.fromkeys(before.get(it, [])), **group[it]} for it in ("labels", "annotations")}
    managed = {field: sorted(group[field]) for field in changes}
    managed["taints"] = [[taint["key"], taint["effect"]] for taint in group["taints"]]
    ours = managed["taints"] + before.get("taints", [])
    others = [it for it in node["spec"].get("taints", []) if [it["key"], it["effect"]] not in ours]
    changes["labels"][PREFIX + "applied"] = digest(group)
    changes["annotations"][PREFIX + "managed"] = json.dumps(managed)
    return {
        "metadata": {**changes, "resourceVersion": metadata["resourceVersion"]},
        "spec": {"taints": others + group["taints"]},
    }


def label_nodes(settings: Json) -> None:
    current = ",".join(map(digest, settings["groups"].values()))
    behind = f"{PREFIX}group,{PREFIX}applied notin ({current})"
    for node in call("GET", "/api/v1/nodes", labelSelector=behind)["items"]:
        name, labels = node["metadata"]["name"], node["metadata"]["labels"]
        group = settings["groups"].get(labels[PREFIX + "group"])
        # A kubelet names its own group, so that claim must never make it part of the control plane.
        if group and (CONTROL_PLANE in labels or CONTROL_PLANE not in group["labels"]):
            attempt(call, "PATCH", f"/api/v1/nodes/{name}", node_patch(node, group), "merge-patch+json")


def drop_tokens(settings: Json) -> None:
    listed = [f"bootstrap-token-{token}" for token in settings["joinTokens"]]
    for secret in call("GET", f"{SYSTEM}/secrets", labelSelector=PREFIX + "join=lasting")["items"]:
        name = secret["metadata"]["name"]
        if name not in listed and written(secret) <= settings["written"]:
            call("DELETE", f"{SYSTEM}/secrets/{name}")


def run(*command: str, stdin: str = "") -> str:
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=900, check=False)
    if done.returncode:
        raise OSError(done.stderr.strip())
    return done.stdout.strip()


def admit(request: Json, settings: Json) -> None:
    """A machine may take a free name, or that of a worker whose kubelet has gone silent."""
    pem = base64.b64decode(request["spec"]["request"]).decode()
    subject = run("openssl", "req", "-noout", "-subject", "-nameopt", "RFC2253", stdin=pem)
    claim = re.fullmatch(r"subject=CN=system:node:([a-z0-9.-]+),O=system:nodes", subject)
    if not claim or claim[1] in settings.get("members", []):
        return
    if node := call("GET", path := f"/api/v1/nodes/{claim[1]}"):
        if ("Ready", "Unknown") not in [(it["type"], it["status"]) for it in node["status"].get("conditions", [])]:
            return
        # The provider id and the pod range of its predecessor cannot be changed.
        call("DELETE", path, {"preconditions": {"uid": node["metadata"]["uid"]}}, "json")
    approval = {"status": {"conditions": [{"type": "Approved", "status": "True"}]}}
    call("PATCH", f"{REQUESTS}/{request['metadata']['name']}/approval", approval, "merge-patch+json")


def admit_machines() -> None:
    """Takes over from Kubernetes, which gives a join token any name. Every member does this."""
    if settings := read_settings():
        # The role is emptied, because kubeadm brings its binding back.
        metadata = {
            "name": "system:certificates.k8s.io:certificatesigningrequests:nodeclient",
            "annotations": {"rbac.authorization.kubernetes.io/autoupdate": "false"},
        }
        role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": metadata, "rules": []}
        if call("GET", path_of(role)).get("rules"):
            apply(role)
        signer = "spec.signerName=kubernetes.io/kube-apiserver-client-kubelet"
        for request in call("GET", REQUESTS, fieldSelector=signer)["items"]:
            if "system:bootstrappers:kubeadm:default-node-token" in request["spec"]["groups"] and not request["status"]:
                attempt(admit, request, settings)


def install(name: str, addon: Json) -> None:
    # A release that was cut off half way blocks every later one.
    unfinished = f"owner=helm,name={name},status in (pending-install,pending-upgrade)"
    call("DELETE", f"/api/v1/namespaces/{addon['namespace']}/secrets", labelSelector=unfinished)
    with tempfile.TemporaryDirectory() as folder:
        for path, text in addon.get("files", {}).items():
            Path(folder, path).parent.mkdir(exist_ok=True)
            Path(folder, path).write_text(text)
        chart = [folder]
        if "chart" in addon:
            chart = [addon["chart"], "--repo", addon["repository"], "--version", addon["version"]]
        options = ["--install", "--create-namespace", "--reset-values", "--history-max=3", "-f", "-"]
        run("helm", "upgrade", name, *chart, "-n", addon["namespace"], *options, stdin=json.dumps(addon["values"]))


def sync_addon(name: str, addon: Json, installed: Json) -> None:
    if not addon:
        run("helm", "uninstall", name, "--ignore-not-found", "-n", installed[name].split()[0])
        del installed[name]
    elif installed.get(name) != (mark := f"{addon['namespace']} {digest({**addon, 'order': 0})}"):
        if "needsSecret" not in addon or call("GET", f"{SYSTEM}/secrets/{addon['needsSecret']}"):
            install(name, addon)
            installed[name] = mark


def sync_addons(settings: Json) -> None:
    addons, installed = settings["addons"], load("cloudup-addons")
    errors = {}
    for name in sorted({*addons, *installed}, key=lambda name: addons.get(name, {}).get("order", 99)):
        errors[name] = attempt(sync_addon, name, addons.get(name), installed)[-500:]
    store("cloudup-addons", installed)
    store("cloudup-status", {name: error for name, error in errors.items() if error})


def read_settings() -> Json:
    stored = call("GET", f"{SYSTEM}/configmaps/cloudup-settings")
    return stored and {**json.loads(stored["data"]["settings.json"]), "written": written(stored)}


def lead(job: Callable[[Json], None]) -> None:
    """One member does the work: the one whose controller manager leads."""
    lease = call("GET", "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/kube-controller-manager")
    holder = lease.get("spec", {}).get("holderIdentity", "").rpartition("_")[0]
    if holder.split(".")[0] in ("", socket.gethostname().split(".")[0]) and (settings := read_settings()):
        if settings["version"] != 1:
            raise ValueError("the settings are from a newer cloudup: roll the control plane")
        job(settings)


def attempt(action: Callable[..., object], *arguments: object) -> str:
    """Returns what went wrong. Nothing may end the loops."""
    try:
        action(*arguments)
    except Exception as error:
        print(f"cloudup: {action.__name__}: {error}", file=sys.stderr)
        return str(error) or repr(error)
    return ""


def repeat(seconds: int, *task: Any) -> None:
    while True:
        attempt(*task)
        time.sleep(seconds)


if __name__ == "__main__":
    # Apart, so that a slow chart never keeps a Node from its labels.
    led = (5, lead, label_nodes), (30, lead, drop_tokens), (10, lead, sync_addons)
    for task in ((5, empty_inbox), (5, admit_machines), *led):
        threading.Thread(target=repeat, args=task).start()
