# shellcheck shell=bash disable=SC2034
# Prepares a machine at every boot. systemd runs it again after a failure.

joined=/var/lib/cloudup/joined
config=/etc/cloudup/kubeadm.yaml

query() { curl -fsS --noproxy '*' -m 20 --retry 5 "$@"; }

# Pods must not read the metadata service, which gives out join tokens and cloud credentials.
# Google serves DNS at the same address.
set_packet_rules() {
  nft -f - <<RULES
table inet cloudup
delete table inet cloudup
table inet cloudup {
  chain metadata {
    type filter hook forward priority -10;
    meta l4proto {tcp, udp} th dport 53 accept
    ip daddr 169.254.169.254 drop
    ip daddr 168.63.129.16 tcp dport {80, 32526} drop
    ip6 daddr {fd00:a9fe:a9fe::1, fd20:ce::254} drop
  }
}
RULES
  if [[ $MASQUERADE ]]; then
    nft 'add chain inet cloudup outbound { type nat hook postrouting priority 110; }'
    nft "add rule inet cloudup outbound $MASQUERADE masquerade"
  fi
}

# A machine in another cloud goes by its public address. It cannot reach the endpoints of the
# kubernetes Service, so that traffic is sent to the public API before kube-proxy sees it.
find_addresses_abroad() {
  local hook
  NODE_IP=$(public_address)
  has "$NODE_IP" ip -4 -o address || ip address add "$NODE_IP/32" dev lo
  servers=$(getent ahostsv4 "$API_ADDRESS" | awk 'NR == 1 {print $1}')
  for hook in prerouting output; do
    nft "add chain inet cloudup api_$hook { type nat hook $hook priority -110; }"
    nft "add rule inet cloudup api_$hook ip daddr $API_SERVICE tcp dport 443 dnat ip to $servers"
  done
}

# Balancers do not carry a backend's traffic back to itself, so machines dial the members directly.
find_addresses() {
  if ((${#MEMBERS[@]})); then
    NODE_IP=$(ip -4 route get "${MEMBERS[0]}" | grep -oP 'src \K\S+')
    servers=$(shuf -e "${MEMBERS[@]}")
  else
    find_addresses_abroad
  fi
  if [[ $ROLE != worker ]]; then servers="$NODE_IP $(grep -vxF "$NODE_IP" <<<"$servers" || true)"; fi
  sed -i '/# cloudup$/d' /etc/hosts
  for server in $servers; do echo "$server $API_NAME # cloudup"; done >>/etc/hosts
}

# Fills in what only the machine knows.
render() {
  local file text name
  # systemd's stub resolver listens on loopback, which pods cannot reach.
  RESOLV_CONF=/run/systemd/resolve/resolv.conf
  [[ -e $RESOLV_CONF ]] || RESOLV_CONF=/etc/resolv.conf
  [[ $API_ADDRESS ]] || API_ADDRESS=$NODE_IP
  while read -r file; do
    text=$(<"/etc/cloudup/templates/$file")
    for name in NODE_NAME NODE_IP PROVIDER_ID REGION ZONE MACHINE_TYPE API_ADDRESS RESOLV_CONF AUTHORITIES JOIN_TOKEN ETCD_{CLUSTER,STATE,SERVERS}; do
      text=${text//"__${name}__"/"${!name-}"}
    done
    install -Dm 600 /dev/stdin "/etc/cloudup/$file" <<<"$text"
  done < <(find /etc/cloudup/templates -type f -printf '%P\n')
}

# flannel would otherwise offer its peers an address that only this cloud can reach.
announce_public_address() {
  if [[ $MULTI_CLOUD ]]; then
    local address
    address=$(public_address)
    kubectl --kubeconfig /etc/kubernetes/kubelet.conf annotate --overwrite node "$NODE_NAME" \
      "flannel.alpha.coreos.com/public-ip-overwrite=$address"
  fi
}

job_boot() {
  mkdir -p /var/lib/cloudup /run/cloudup /etc/kubernetes/manifests
  swapoff -a
  modprobe -a overlay br_netfilter
  sysctl -qp /etc/sysctl.d/99-cloudup.conf || log 'some of sysctlParameters were not accepted'
  [[ -e $joined ]] || install_programs
  set_packet_rules
  identify
  NODE_NAME=${NODE_NAME,,}
  [[ $HOSTNAME != localhost ]] || hostname "$NODE_NAME"
  find_addresses
  declare -p NODE_NAME NODE_IP >/run/cloudup/identity
  systemctl daemon-reload
  if [[ -e $joined ]]; then systemctl start containerd; else systemctl restart containerd; fi
  if ((${#HOOKS[@]})); then systemctl start --no-block -- "${HOOKS[@]}"; fi
  "boot_$ROLE"
}

# The kubelet's unit waits for this, so that no pod starts before the rules and disks are in place.
allow_kubelet() { touch /run/cloudup/prepared; }
