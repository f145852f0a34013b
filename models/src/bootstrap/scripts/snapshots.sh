# shellcheck shell=bash disable=SC2154
# etcd's snapshots, and the commands behind "cloudup backup" and "cloudup restore".

snapshots=/var/lib/cloudup/disk/snapshots

by_age() { find $snapshots -name '*.db' | sort; }

# Keeps the last day's snapshots and the first of each older day. etcd shares the disk, so the
# oldest also go while it is more than half full. The newest always stays.
prune_snapshots() {
  local file name kept='' yesterday expired
  yesterday=$(date -ud '1 day ago' +%FT%H%M%SZ)
  expired=$(date -ud "$RETENTION_DAYS days ago" +%FT%H%M%SZ)
  for file in $(by_age | head -n -1); do
    name=${file##*/}
    if [[ $name < $expired || ($name < $yesterday && ${name%T*} == "$kept") ]]; then rm "$file"; fi
    [[ ! -e $file ]] || kept=${name%T*}
  done
  for file in $(by_age | head -n -1); do
    if (($(df --output=pcent $snapshots | tr -dc 0-9) > 50)); then rm -v "$file" >&2; fi
  done
}

take_snapshot() {
  local file
  file=$snapshots/$(date -u +%FT%H%M%SZ).db
  mkdir -p $snapshots
  etcd_at https://127.0.0.1:2379 snapshot save "$file" >&2
  prune_snapshots
  report last-snapshot now >&2 || true
  echo "$file"
}

job_snapshot() { if [[ -e $joined ]]; then take_snapshot; fi; }

send_snapshot() {
  [[ -f $1 ]] || fail 'it has no such snapshot'
  echo "${1##*/}"
  cat "$1"
}

remote_snapshot() {
  local file
  [[ -e $joined ]] || fail 'it has not joined the cluster'
  file=$(take_snapshot)
  send_snapshot "$file"
}

remote_saved() {
  mount_disk
  send_snapshot "$(by_age | awk -v limit="$snapshots/$1" '$0 < limit' | tail -n 1)"
}

# Objects to apply once the API server is up.
remote_objects() {
  local file
  mount_disk
  mkdir -p "$disk/inbox"
  file=$(mktemp -p "$disk/inbox" "$(date +%s%N).XXX")
  cat >"$file"
  mv "$file" "$file.json"
}

# Unpacks a snapshot beside the live data, so that a damaged one is found before anything stops.
remote_unpack() {
  wait_for "etcd's tools" test -x /opt/cloudup/etcdutl
  # shellcheck source=/dev/null
  source /run/cloudup/identity
  cat >"$disk/restored.db"
  rm -rf "$disk/restored"
  # Revisions must not go back, or running controllers would keep their stale caches.
  /opt/cloudup/etcdutl snapshot restore "$disk/restored.db" --data-dir "$disk/restored" --name "$NODE_NAME" \
    --initial-cluster "$NODE_NAME=https://$NODE_IP:2380" --initial-advertise-peer-urls "https://$NODE_IP:2380" \
    --initial-cluster-token "$RANDOM$RANDOM" --bump-revision 1000000000 --mark-compacted >&2
  rm "$disk/restored.db"
}

# Stops the control plane and sets etcd's data aside. Nothing is deleted.
remote_stop() {
  local programs=(etcd kube-apiserver kube-controller-manager kube-scheduler)
  mount_disk
  systemctl stop cloudup kubelet
  forget_setup
  rm -f "$disk/first"
  while containers "${programs[@]}" >/dev/null; do signal_containers KILL "${programs[@]}"; done
  if [[ -d $disk/etcd ]]; then mv "$disk/etcd" "$disk/etcd-before-$(date -u +%FT%H%M%SZ)"; fi
}

remote_start() {
  if [[ ${1-} == restored ]]; then mv -T "$disk/restored" "$disk/etcd"; fi
  systemctl start --no-block cloudup
}
