# shellcheck shell=bash disable=SC2034,SC2153,SC2154
# A control-plane member. Its disk decides what it does:
#   etcd data       come back as the same member
#   a first marker  found the cluster
#   keys only       join the other members
#   nothing         wait

has_data() { [[ -d $disk/etcd/member/wal ]]; }

etcd_at() {
  /opt/cloudup/etcdctl --endpoints "$1" --cacert "$pki/etcd/ca.crt" --cert "$pki/etcd/healthcheck-client.crt" \
    --key "$pki/etcd/healthcheck-client.key" --dial-timeout 20s --command-timeout "${TIMEOUT}s" "${@:2}"
}

# Asks each other member in turn, because some may be down or still learning.
etcd_peers() {
  local member
  for member in "${MEMBERS[@]}"; do
    if [[ $member != "$NODE_IP" ]] && etcd_at "https://$member:2379" --command-timeout 30s "$@"; then return; fi
  done
  return 1
}

# The tools come from etcd's own image, so their version always matches.
extract_etcd_tools() {
  local folder
  folder=$(mktemp -d)
  ctr -n k8s.io images mount "$(kubeadm config images list --config "$config" | grep /etcd:)" "$folder"
  install "$folder"/usr/local/bin/etcd?tl /opt/cloudup
  ctr -n k8s.io images unmount --rm "$folder"
  [[ -x /opt/cloudup/etcdutl ]] || (cd /opt/cloudup && download_etcdutl)
}

# The images that Kubernetes built itself come without it.
download_etcdutl() {
  local version name url
  version=v$(./etcdctl version | awk 'NR == 1 {print $3}')
  name=etcd-$version-linux-$(dpkg --print-architecture)
  url=https://github.com/etcd-io/etcd/releases/download/$version
  download "$url/$name.tar.gz" "$url/SHA256SUMS"
  tar --no-same-owner --strip-components 1 -xf "$name.tar.gz" "$name/etcdutl"
  rm "$name.tar.gz"
}

own_entry() { awk -F ', ' -v url="https://$NODE_IP:2380" -v only="${1-}" '$4 == url && $6 ~ only {print $1}'; }

# A learner has no vote, so a join that fails cannot cost the quorum. etcd takes one at a time.
enrol() {
  local members stale
  members=$(etcd_peers member list) || return
  stale=$(own_entry <<<"$members")
  [[ -z $stale ]] || etcd_peers member remove "$stale" || return
  ETCD_CLUSTER=$(etcd_peers member add "$NODE_NAME" --learner --peer-urls "https://$NODE_IP:2380" |
    grep -oP '^ETCD_INITIAL_CLUSTER="\K[^"]+')
}

promoted() {
  local learner
  learner=$(etcd_peers member list | own_entry true) || return
  [[ -z $learner ]] || etcd_peers member promote "$learner"
}

choose_etcd_cluster() {
  ETCD_CLUSTER=$NODE_NAME=https://$NODE_IP:2380 ETCD_STATE=existing
  if has_data; then
    log 'coming back with its data'
  elif [[ -e $disk/first ]] && ! etcd_peers member list 2>/dev/null; then
    log 'founding the cluster'
    ETCD_STATE=new
  else
    rm -f "$disk/first"
    wait_for 'the other members; if none has data, run "cloudup restore"' enrol
  fi
}

set_up_member() {
  install_keys
  phase preflight
  [[ -x /opt/cloudup/etcdutl ]] || extract_etcd_tools
  choose_etcd_cluster
  render
  if ((${#MEMBERS[@]} > 1)) && [[ $ETCD_STATE == existing ]]; then wait_for 'a vote in etcd' promoted & fi
  if [[ $ETCD_STATE == new ]]; then (wait_for 'etcd to start' has_data && rm -f "$disk/first") & fi
  kubeadm init --config "$config" \
    --skip-phases preflight,certs,upload-config,mark-control-plane,bootstrap-token,addon,show-join-command
  claim_node
  wait_for 'the API' reset_extension_trust
  phase mark-control-plane
  touch "$joined"
}

# Shared settings and kube-proxy may move to a new version only once every member runs it.
job_publish() {
  local versions
  [[ ! -e $joined.published ]] || return 0
  versions=$(kubectl get nodes -l node-role.kubernetes.io/control-plane \
    -o 'jsonpath={range .items[*]}{.status.nodeInfo.kubeletVersion}{"\n"}{end}' | sed 's/[-+].*//' | sort -u)
  [[ $versions == "v${KUBERNETES%%[-+]*}" ]]
  phase upload-config all
  phase bootstrap-token --skip-token-print
  # Joining machines bring the authorities that they trust, and this copy would override them.
  kubectl -n kube-public delete --ignore-not-found rolebinding kubeadm:bootstrap-signer-clusterinfo
  phase addon coredns
  if [[ $KUBE_PROXY ]]; then phase addon kube-proxy; fi
  touch "$joined.published"
}

forget_setup() { rm -f "$joined"* /etc/kubernetes/manifests/{etcd,kube-{apiserver,controller-manager,scheduler}}.yaml; }

boot_member() {
  await_keys
  if has_data; then rm -f "$disk/first"; else forget_setup; fi
  allow_kubelet
  [[ -e $joined ]] || set_up_member
  systemctl start kubelet cloudup-upkeep.timer
  "$0" publish || (until "$0" publish; do sleep 30; done) &
  log joined
  exec python3 /opt/cloudup/reconcile.py "$disk/inbox"
}
