# shellcheck shell=bash
# The start of every machine's script, whose first argument names the job_ function to run.
set -euo pipefail
shopt -s inherit_errexit
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin HOME=/root

log() { echo "cloudup: $*" >&2; }

fail() {
  log "$@"
  exit 1
}

wait_for() {
  log "waiting for $1"
  until "${@:2}"; do sleep 3; done
}

# Prints one value of the JSON on standard input.
json() {
  python3 -c 'import functools,json,sys;print(functools.reduce(dict.get,sys.argv[1:],json.load(sys.stdin)))' "$@"
}

# shellcheck source=/dev/null
source /etc/cloudup/settings
# shellcheck source=/dev/null
source /etc/cloudup/resolved
read -ra MEMBERS <<<"$MEMBER_ADDRESSES"
if [[ -e /etc/cloudup/proxy ]]; then
  set -a
  # shellcheck source=/dev/null
  source /etc/cloudup/proxy
  set +a
fi
