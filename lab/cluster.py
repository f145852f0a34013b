"""The cluster under test: its sandbox, its guests, and the commands that a user would run."""

import json
import os
import re
import subprocess
import threading
import time
from collections.abc import Callable
from pathlib import Path

import guests
import machines
import services
from guests import Guest
from machines import Json, Machine
from sandbox import Sandbox

NAME = "lab.k8s.local"
PATIENCE = 45 * 60
MANIFESTS = Path(__file__).parent / "manifests"
STARTED = time.monotonic()


def log(text: str) -> None:
    print(f"[{time.monotonic() - STARTED:5.0f} s] {text}")


def wait_until(what: str, is_so: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not is_so():
        assert time.monotonic() < deadline, f"never true: {what}"
        time.sleep(5)
    log(f"ok: {what}")


class Lab:
    def __init__(self, folder: Path) -> None:
        self.folder, self.program = folder, os.environ["CLOUDUP"]
        self.tools = Path(os.environ["CLOUDUP_TOOLS"]).resolve()
        self.guests: dict[str, Guest] = {}
        guests.make_network()
        guests.run("ssh-keygen -q -t ed25519 -N", "", "-f", folder / "root")
        (folder / "manifests").mkdir()
        self.sandbox = Sandbox(self.program, folder)
        own = {"PATH": os.environ["PATH"], "HOME": str(folder), "USER": "lab", "CLOUDUP_CLOUDONLY": "false"}
        self.variables = {**self.sandbox.variables, **own, "CLOUDUP_STATE_STORE": str(folder / "state")}
        services.serve(self.sandbox, self.machine_at, folder)
        self.closing = threading.Event()
        self.follower = threading.Thread(target=self.follow_sandbox)
        self.follower.start()

    def machine_at(self, address: str) -> Machine | None:
        return next((it.machine for it in list(self.guests.values()) if address in it.addresses), None)

    def follow_sandbox(self) -> None:
        """Starts a guest only once the others have joined: together they would starve each other."""
        count = 0
        while not self.closing.wait(2):
            dump = self.sandbox.dump()
            current = {machine.id: machine for machine in machines.read(dump)}
            for gone in self.guests.keys() - current.keys():
                log(f"stopping {self.guests[gone].machine.name}")
                self.guests.pop(gone).remove()
            for guest in self.members():
                if guest.machine.cloud == "azure":
                    self.sandbox.publish_boot_log(guest.machine.path, guest.console())
            new = sorted((it for it in current.values() if it.id not in self.guests), key=lambda it: not it.disk)
            members = [it for it in self.guests.values() if it.data]
            # A worker may be waiting for a control-plane machine, so those never wait for workers.
            ahead = members if new and new[0].disk else list(self.guests.values())
            if new and (new[0].disk or members) and all(it.has_said("cloudup: joined") for it in ahead):
                count += 1
                log(f"starting {new[0].name}")
                is_older = re.search(rb"KUBERNETES=\W*1\.33\.", new[0].user_data)
                image = self.tools / ("lab-image-1.33" if is_older else "lab-image")
                self.guests[new[0].id] = Guest(new[0], count, machines.balancers(dump), image, self.folder)

    def close(self) -> None:
        self.closing.set()
        self.follower.join()
        for guest in self.guests.values():
            guest.remove()
        self.sandbox.process.terminate()

    def members(self) -> list[Guest]:
        return [guest for guest in list(self.guests.values()) if guest.data]

    def add_manifests(self, *names: str) -> None:
        for name in names:
            (self.folder / "manifests" / name).write_text((MANIFESTS / name).read_text())

    def edit_manifest(self, name: str, old: str, new: str) -> None:
        path = self.folder / "manifests" / name
        assert old in path.read_text(), f"{old!r} is not in {name}"
        path.write_text(path.read_text().replace(old, new))

    def cloudup(self, arguments: str) -> str:
        log(f"cloudup {arguments}")
        command = [self.program, *arguments.split(), "--name", NAME]
        return subprocess.check_output(command, cwd=self.folder, env=self.variables, text=True)

    def update(self, flags: str = "") -> None:
        self.cloudup(f"update cluster -f manifests --yes {flags}")

    def validate(self) -> Json:
        return dict(json.loads(self.cloudup(f"validate cluster --wait {PATIENCE}s --interval 20s -o json")))

    def failures(self) -> list[str]:
        """The names of what keeps the cluster from being valid now."""
        command = [self.program, "validate", "cluster", NAME, "-o", "json"]
        done = subprocess.run(command, env=self.variables, capture_output=True, check=False)
        return sorted(failure["name"] for failure in json.loads(done.stdout)["failures"])

    def kubectl(self, arguments: str, *more: str, stdin: str = "") -> str | None:
        """Uses the kubeconfig that cloudup exported. None means that it failed."""
        command = [str(self.tools / "bin/kubectl"), "--request-timeout=3m", *arguments.split(), *more]
        done = subprocess.run(command, env=self.variables, input=stdin, capture_output=True, text=True, check=False)
        return None if done.returncode else done.stdout

    def get(self, arguments: str) -> Json:
        return dict(json.loads(self.kubectl(f"get {arguments} -o json") or "{}"))

    def as_root(self, guest: Guest, command: str) -> str:
        options = ["-F", "none", "-oStrictHostKeyChecking=no", "-oUserKnownHostsFile=/dev/null", "-oLogLevel=ERROR"]
        login = ["ssh", *options, "-i", str(self.folder / "root"), f"root@{guest.machine.internal}"]
        return subprocess.check_output([*login, command], text=True)
