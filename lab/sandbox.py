"""The emulated clouds that hold the lab's cluster."""

import contextlib
import json
import shlex
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

from machines import Json

URL = "http://127.0.0.1:4000"


class Sandbox:
    def __init__(self, cloudup: str, folder: Path) -> None:
        command = [cloudup, "sandbox", "serve", "--port", URL.rpartition(":")[2]]
        with (folder / "sandbox.env").open("w") as output:
            self.process = subprocess.Popen(command, stdout=output, stderr=subprocess.PIPE, env={"HOME": folder})
        assert self.process.stderr
        # It says where it is once it has printed the variables.
        self.process.stderr.readline()
        words = shlex.split((folder / "sandbox.env").read_text())
        self.variables = dict(word.split("=", 1) for word in words if "=" in word)

    def send(self, method: str, path: str, body: object) -> bytes:
        token = self.variables["GOOGLE_OAUTH_ACCESS_TOKEN"]
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(URL + path, data, headers, method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return bytes(reply.read())

    def call(self, method: str, path: str, body: object = None) -> Json:
        return dict(json.loads(self.send(method, path, body)))

    def publish_boot_log(self, machine: str, text: str) -> None:
        # The machine may have been deleted since the last dump.
        with contextlib.suppress(urllib.error.HTTPError):
            self.send("PUT", f"/sandbox/azure/bootLogs{machine}", text)

    def dump(self) -> Json:
        return self.call("GET", "/sandbox/dump")
