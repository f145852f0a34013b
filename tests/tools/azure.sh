#!/usr/bin/env bash
# Installs Microsoft's Python SDK and a JSON Schema validator into $1.
set -euo pipefail
tools=$1
mkdir -p "$tools/bin"

if [ ! -d "$tools/azure/jsonschema" ]; then
  python3 -m pip install -q --no-compile --target "$tools/azure" \
    azure-mgmt-compute==39.1.0 azure-mgmt-network==33.2.0 azure-mgmt-resource==26.0.0 \
    azure-mgmt-msi==7.1.0 azure-mgmt-authorization==4.0.0 jsonschema==4.26.0
fi
