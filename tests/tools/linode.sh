#!/usr/bin/env bash
# Installs linode-cli and Linode's validation schemas into the tools folder $1.
set -euo pipefail
tools=$1
home=$tools/linode
mkdir -p "$tools/bin"

if [ ! -x "$home/bin/linode-cli" ]; then
  python3 -m venv "$home"
  "$home/bin/pip" -q install --no-compile linode-cli==5.69.0 jsonschema==4.23.0
fi
ln -sf "$home/bin/linode-cli" "$tools/bin/linode-cli"
# A link would lose the environment.
printf '#!/bin/sh\nexec "%s" "$@"\n' "$home/bin/python" >"$tools/bin/linode-python"
chmod +x "$tools/bin/linode-python"

if [ ! -d "$home/node_modules/@linode/validation" ]; then
  npm install --silent --no-audit --no-fund --ignore-scripts --prefix "$home" @linode/validation@0.83.0
fi
