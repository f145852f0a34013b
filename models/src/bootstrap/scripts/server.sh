# shellcheck shell=bash disable=SC2034,SC2154
# What every machine that runs an API server does: hold the keys, and renew its certificates.

disk=/var/lib/cloudup/disk
pki=/etc/kubernetes/pki
export KUBECONFIG=/etc/kubernetes/super-admin.conf

phase() { kubeadm init phase "$@" --config "$config"; }

# Formats the disk only if it certainly holds nothing, which is blkid's status 2.
mount_disk() (
  mkdir -p "$disk"
  [[ $DATA_DEVICE ]] || return 0
  wait_for "$DATA_DEVICE" test -b "$DATA_DEVICE"
  exec 9>/run/cloudup-disk.lock
  flock 9
  mountpoint -q "$disk" && return
  head -c 1M "$DATA_DEVICE" >/dev/null
  status=0
  blkid -p "$DATA_DEVICE" >/dev/null || status=$?
  if ((status == 2)); then mkfs.ext4 -q "$DATA_DEVICE"; fi
  mount "$DATA_DEVICE" "$disk"
  chmod 700 "$disk"
)

await_keys() {
  mount_disk
  wait_for 'the keys, which "cloudup update cluster --yes" delivers' test -e "$disk/keys.tar"
}

install_keys() {
  mkdir -p "$pki"
  tar -C "$pki" -xf "$disk/keys.tar"
  render
  phase certs all
}

containers() {
  ctr -n k8s.io tasks ls | awk '$3 == "RUNNING" {print $1}' | grep -Fxf <(
    for name; do
      ctr -n k8s.io containers ls -q \
        "labels.\"io.kubernetes.container.name\"==$name,labels.\"io.kubernetes.pod.namespace\"==kube-system"
    done
  )
}

signal_containers() {
  local id
  for id in $(containers "${@:2}"); do ctr -n k8s.io tasks kill -s "$1" "$id" || true; done
}

report() {
  # shellcheck source=/dev/null
  source /run/cloudup/identity
  kubectl annotate --overwrite node "$NODE_NAME" "cloudup.dev/$1=$(date -ud "$2" +%FT%TZ)"
}

# Needs no API server, so it also mends a machine that was switched off past the expiry.
job_renew() {
  [[ -e $joined ]] || return 0
  if ! openssl x509 -checkend $((90 * 86400)) -noout -in $pki/apiserver.crt >/dev/null; then
    kubeadm certs renew all --config "$config"
    signal_containers TERM kube-apiserver kube-controller-manager kube-scheduler
  fi
  report certificates-expire "$(openssl x509 -enddate -noout -in $pki/apiserver.crt | cut -d= -f2)"
}

# A machine made again finds its predecessor's Node, whose provider id cannot be changed.
claim_node() {
  local id
  wait_for 'its Node' kubectl get node "$NODE_NAME"
  id=$(kubectl get node "$NODE_NAME" -o 'jsonpath={.spec.providerID}')
  if [[ $id != "$PROVIDER_ID" ]]; then
    kubectl delete node "$NODE_NAME"
    systemctl restart kubelet
    wait_for 'its Node' kubectl get node "$NODE_NAME"
  fi
  announce_public_address
}

# API servers only ever add to the authorities that extensions trust, so a rotation would drop none.
reset_extension_trust() {
  local name=extension-apiserver-authentication
  kubectl create configmap $name --dry-run=client -o json --from-file client-ca-file=$pki/ca.crt \
    --from-file requestheader-client-ca-file=$pki/front-proxy-ca.crt |
    kubectl -n kube-system patch configmap $name --type merge --patch-file /dev/stdin
}

boot_apiserver() {
  await_keys
  allow_kubelet
  if [[ ! -e $joined ]]; then
    ETCD_SERVERS=$(printf 'https://%s:2379\n' "${MEMBERS[@]}" | paste -sd,)
    install_keys
    phase kubeconfig all
    phase control-plane apiserver
    phase kubelet-start
    claim_node
    wait_for 'the API' reset_extension_trust
    phase kubelet-finalize all
    touch "$joined"
  fi
  systemctl start kubelet cloudup-upkeep.timer
}

# The keys arrive as a JSON object of paths and contents.
remote_keys() {
  local new
  mount_disk
  new=$(mktemp -d -p "$disk")
  mkdir "$new/etcd"
  (cd "$new" && python3 -c 'import json,pathlib,sys;[pathlib.Path(k).write_text(v) for k,v in json.load(sys.stdin).items()]')
  # The encryption key never changes, so another one means that the state store is not this cluster's.
  if [[ -e $disk/keys.tar ]] && ! tar -xOf "$disk/keys.tar" ./encryption.json | cmp -s - "$new/encryption.json"; then
    rm -r "$new"
    fail 'its disk holds the keys of another cluster'
  fi
  if [[ ${1-} == first && ! -e $disk/keys.tar ]]; then touch "$disk/first"; fi
  tar -C "$new" -cf "$new.tar" .
  sync -f "$disk"
  mv "$new.tar" "$disk/keys.tar"
  rm -r "$new"
  sync -f "$disk"
}

# The only command that cloudup's SSH key may run. Its arguments are what the client asked for.
job_remote() {
  umask 077
  "remote_$1" "${@:2}"
}

remote_ping() { true; }
