#!/usr/bin/env bash
# Installs Ruff, mypy and cargo-deny under the folder $1. ShellCheck comes with kubernetes.sh.
set -euo pipefail
tools=$(realpath "$1")

if [[ ! -x $tools/lint/bin/mypy ]]; then
  python3 -m venv "$tools/lint"
  "$tools/lint/bin/pip" -q install mypy==1.18.2 ruff==0.14.0 types-PyYAML==6.0.12.20250915
fi
if [[ ! -x $tools/deny/bin/cargo-deny ]]; then
  micromamba create -y -q -p "$tools/deny" -c conda-forge cargo-deny=0.19.0
fi
ln -sf "$tools"/lint/bin/{mypy,ruff} "$tools/deny/bin/cargo-deny" "$tools/bin"
