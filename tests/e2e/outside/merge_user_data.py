"""Prints the configuration that cloud-init makes of the user data on standard input."""

import json
import sys
import tempfile

from cloudinit import helpers, user_data
from cloudinit.handlers.cloud_config import CloudConfigPartHandler

with tempfile.TemporaryDirectory() as folder:
    paths = helpers.Paths({"cloud_dir": folder, "run_dir": folder})
    handler = CloudConfigPartHandler(paths)
    for part in user_data.UserDataProcessor(paths).process(sys.stdin.read()).walk():
        if part.get_content_type() == "text/cloud-config":
            payload = part.get_payload(decode=True).decode()
            handler.handle_part(None, "text/cloud-config", part.get_filename(), payload, "always", dict(part))
    print(json.dumps(handler.cloud_buf))
