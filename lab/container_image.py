"""Packs a folder as a one-layer OCI image.

usage: container_image.py FOLDER OUTPUT NAME ENTRYPOINT...
"""

import hashlib
import io
import json
import sys
import tarfile

MEDIA = "application/vnd.oci.image."


def add(archive: tarfile.TarFile, name: str, data: bytes) -> None:
    entry = tarfile.TarInfo(name)
    entry.size = len(data)
    archive.addfile(entry, io.BytesIO(data))


def blob(archive: tarfile.TarFile, kind: str, data: bytes) -> dict[str, object]:
    digest = hashlib.sha256(data).hexdigest()
    add(archive, f"blobs/sha256/{digest}", data)
    return {"mediaType": MEDIA + kind, "digest": f"sha256:{digest}", "size": len(data)}


def encode(value: object) -> bytes:
    return json.dumps(value).encode()


def main() -> None:
    folder, output, name, *entrypoint = sys.argv[1:]
    files = io.BytesIO()
    with tarfile.open(fileobj=files, mode="w") as tree:
        tree.add(folder, ".")
    with tarfile.open(output, "w") as archive:
        layer = blob(archive, "layer.v1.tar", files.getvalue())
        config = {
            "architecture": "amd64",
            "os": "linux",
            "config": {"Entrypoint": entrypoint, "Env": ["PATH=/usr/local/bin:/usr/sbin"]},
            "rootfs": {"type": "layers", "diff_ids": [layer["digest"]]},
        }
        manifest = {
            "schemaVersion": 2,
            "config": blob(archive, "config.v1+json", encode(config)),
            "layers": [layer],
        }
        entry = blob(archive, "manifest.v1+json", encode(manifest))
        entry["annotations"] = {"io.containerd.image.name": name}
        add(archive, "index.json", encode({"schemaVersion": 2, "manifests": [entry]}))
        add(archive, "oci-layout", encode({"imageLayoutVersion": "1.0.0"}))


if __name__ == "__main__":
    main()
