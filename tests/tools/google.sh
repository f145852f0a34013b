#!/usr/bin/env bash
# Installs Google's discovery documents, gcloud, and Terraform with its Google provider into $1.
set -euo pipefail
tools=$1
mkdir -p "$tools/bin"

if [ ! -d "$tools/discovery/googleapiclient" ]; then
  python3 -m pip install -q --no-deps --no-compile --target "$tools/discovery" google-api-python-client==2.204.1
fi

if [ ! -x "$tools/gcloud/bin/gcloud" ]; then
  micromamba create -q -y -p "$tools/gcloud" -c conda-forge google-cloud-sdk=588.0.0
fi
ln -sf "$tools/gcloud/bin/gcloud" "$tools/bin/gcloud"

if [ ! -x "$tools/terraform/bin/terraform" ]; then
  micromamba create -q -y -p "$tools/terraform" -c conda-forge terraform=1.15 terraform-provider-google=7.33
fi
ln -sf "$tools/terraform/bin/terraform" "$tools/bin/terraform"
