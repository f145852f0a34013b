# shellcheck shell=bash disable=SC2034
# What a machine on Linode knows about itself.

metadata() {
  local token
  token=$(query -X PUT -H Metadata-Token-Expiry-Seconds:60 http://169.254.169.254/v1/token)
  query -H "Metadata-Token: $token" -H Accept:application/json "http://169.254.169.254/v1/$1"
}

identify() {
  local instance
  instance=$(metadata instance)
  NODE_NAME=$(json label <<<"$instance")
  REGION=$(json region <<<"$instance")
  ZONE=$REGION
  MACHINE_TYPE=$(json type <<<"$instance")
  PROVIDER_ID=linode://$(json id <<<"$instance")
}

public_address() { metadata network | json ipv4 public | grep -oE '([0-9]+\.){3}[0-9]+' | sed -n 1p; }
