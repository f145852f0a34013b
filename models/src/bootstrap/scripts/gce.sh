# shellcheck shell=bash disable=SC2034
# What a machine on Google Cloud knows about itself.

metadata() { query -H Metadata-Flavor:Google "http://169.254.169.254/computeMetadata/v1/$1"; }

identify() {
  NODE_NAME=$(metadata instance/name)
  ZONE=$(metadata instance/zone | sed 's|.*/||')
  REGION=${ZONE%-*}
  MACHINE_TYPE=$(metadata instance/machine-type | sed 's|.*/||')
  PROVIDER_ID=gce://$(metadata project/project-id)/$ZONE/$NODE_NAME
}

public_address() { metadata instance/network-interfaces/0/access-configs/0/external-ip; }

fetch_join_token() {
  local access
  access=$(metadata instance/service-accounts/default/token | json access_token)
  curl -fsS -m 60 -H @- "https://secretmanager.googleapis.com/v1/$JOIN_SECRET/versions/latest:access" \
    <<<"Authorization: Bearer $access" | json payload data | base64 -d
}
