"""What a cloud serves to its machines: metadata, and Secret Manager."""

import json
import ssl
import subprocess
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from machines import Machine
from sandbox import Sandbox

ADDRESS = "169.254.169.254"
SECRET_MANAGER = "secretmanager.googleapis.com"
ATTRIBUTES = "/computeMetadata/v1/instance/guest-attributes/"


def serve(sandbox: Sandbox, machine_at: Callable[[str], Machine | None], folder: Path) -> Path:
    """Returns the certificate that guests must trust."""

    def may_read(account: str, secret: str) -> bool:
        bindings = sandbox.call("GET", f"{secret}:getIamPolicy").get("bindings", [])
        readers = [it["members"] for it in bindings if it["role"] == "roles/secretmanager.secretAccessor"]
        return any(f"serviceAccount:{account}" in members for members in readers)

    class Handler(BaseHTTPRequestHandler):
        def answer(self) -> object:
            if self.headers["Host"] == SECRET_MANAGER:
                account = self.headers["Authorization"].removeprefix("Bearer ")
                allowed = may_read(account, self.path.split("/versions/")[0])
                return sandbox.call("GET", self.path) if allowed else None
            machine = machine_at(self.client_address[0])
            if machine and self.path.startswith(ATTRIBUTES):
                value = self.rfile.read(int(self.headers["Content-Length"])).decode()
                attribute = {self.path.removeprefix(ATTRIBUTES): value}
                return sandbox.call("PUT", f"/sandbox/gce/{machine.path}/guestAttributes", attribute)
            return machine.metadata.get(self.path) if machine else None

        def do_GET(self) -> None:
            answer = self.answer()
            body = (answer if isinstance(answer, str) else json.dumps(answer)).encode()
            self.send_response(404 if answer is None else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_PUT = do_GET

        def log_message(self, format: str, *arguments: object) -> None:
            pass

    certificate, key = folder / "service.crt", folder / "service.key"
    request = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=lab -addext"
    names = f"subjectAltName=DNS:{SECRET_MANAGER}"
    subprocess.run([*request.split(), names, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    plain, secure = (ThreadingHTTPServer((ADDRESS, port), Handler) for port in (80, 443))
    secure.socket = tls.wrap_socket(secure.socket, server_side=True, do_handshake_on_connect=False)
    for server in (plain, secure):
        threading.Thread(target=server.serve_forever, daemon=True).start()
    return certificate
