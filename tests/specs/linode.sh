#!/usr/bin/env bash
# Usage: linode.sh TOOLS LOG. Runs the checker where linode-cli and the validation schemas are.
set -euo pipefail
export NODE_PATH=$1/linode/node_modules LINODE_CLI_TEST_MODE=1
exec "$1/bin/linode-python" "$(dirname "$0")/linode_requests.py" "$2"
