#!/bin/sh -e
# Debian's images for Google Cloud come without cloud-init, which runs the user data.
command -v cloud-init >/dev/null && exit
export DEBIAN_FRONTEND=noninteractive
until apt-get -q update && apt-get -qy -o DPkg::Lock::Timeout=300 install cloud-init; do sleep 10; done
echo 'network: {config: disabled}' >/etc/cloud/cloud.cfg.d/90-cloudup.cfg
reboot
