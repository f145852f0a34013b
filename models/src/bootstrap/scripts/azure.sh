# shellcheck shell=bash disable=SC2034
# What a machine on Azure knows about itself.

metadata() { query -H Metadata:true "http://169.254.169.254/metadata/$1?api-version=2021-02-01${2-&format=text}"; }

identify() {
  local zone
  NODE_NAME=$(metadata instance/compute/osProfile/computerName)
  REGION=$(metadata instance/compute/location)
  zone=$(metadata instance/compute/zone)
  ZONE=${zone:+$REGION-$zone}
  ZONE=${ZONE:-0}
  MACHINE_TYPE=$(metadata instance/compute/vmSize)
  # Azure's own controllers expect the resource group in lower case.
  PROVIDER_ID=azure://$(metadata instance/compute/resourceId | sed -E 's|(/resourceGroups/)([^/]+)|\1\L\2|')
}

# Standard public addresses are listed only here, not under the interface.
public_address() {
  metadata loadbalancer '' | json loadbalancer publicIpAddresses |
    grep -oP "frontendIpAddress': '\K[0-9.]+(?=')" | sed -n 1p
}
