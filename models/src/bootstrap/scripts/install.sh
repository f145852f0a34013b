# shellcheck shell=bash
# Installs whichever programs the image lacks.

CONTAINERD=${PINNED_CONTAINERD:-2.3.6} RUNC=${PINNED_RUNC:-1.3.3} CNI=1.8.0 HELM=3.19.0

mirrored() {
  if [[ $FILE_REPOSITORY ]]; then echo "${FILE_REPOSITORY%/}/${1#https://*/}"; else echo "$1"; fi
}

# Downloads $1 to the current folder and checks it against the list of digests at $2.
download() {
  local file=${1##*/} digest curl=(curl -fsSL --retry 5 --retry-all-errors --connect-timeout 20 -y 60)
  "${curl[@]}" -o "$file" "$(mirrored "$1")"
  digest=$("${curl[@]}" "$(mirrored "$2")" | awk -v file="$file" 'NF == 1 && NR == 1 || $2 == file {print $1}')
  sha256sum --quiet --check <<<"$digest  $file" || fail "$1 does not match its digest"
}

# Whether the command runs and reports this version.
has() { "${@:2}" 2>/dev/null | grep -wF -- "$1" >/dev/null; }

install_packages() {
  local package missing=()
  for package in ca-certificates conntrack curl ethtool iptables nftables socat "${PACKAGES[@]}"; do
    has installed dpkg-query -Wf "\${db:Status-Status}" "$package" || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  apt-get -q update
  DEBIAN_FRONTEND=noninteractive apt-get -qy -o DPkg::Lock::Timeout=300 install -- "${missing[@]}"
}

install_runtime() {
  local url tag=${PINNED_CONTAINERD:+v$PINNED_CONTAINERD}
  if [[ ! $OWN_RUNTIME ]] && ! has "${PINNED_RUNC:-runc}" runc --version; then
    url=https://github.com/opencontainers/runc/releases/download/v$RUNC
    download "$url/runc.$arch" "$url/runc.sha256sum"
    install "runc.$arch" /usr/local/sbin/runc
  fi
  if [[ ! $OWN_RUNTIME ]] && ! has "${tag:-containerd}" containerd --version; then
    url=https://github.com/containerd/containerd/releases/download/v$CONTAINERD/containerd-$CONTAINERD-linux-$arch.tar.gz
    download "$url" "$url.sha256sum"
    tar -C /usr/local -xf "${url##*/}"
  fi
  if [[ ! -x /opt/cni/bin/portmap ]]; then
    url=https://github.com/containernetworking/plugins/releases/download/v$CNI/cni-plugins-linux-$arch-v$CNI.tgz
    download "$url" "$url.sha256"
    mkdir -p /opt/cni/bin
    tar -C /opt/cni/bin -xf "${url##*/}"
  fi
}

install_release() {
  local url=https://dl.k8s.io/release/v$KUBERNETES/bin/linux/$arch/$1
  if ! has "v$KUBERNETES" "$@"; then
    download "$url" "$url.sha256"
    install "$1" /usr/local/bin
  fi
}

install_helm() {
  local url=https://get.helm.sh/helm-v$HELM-linux-$arch.tar.gz
  if ! command -v helm >/dev/null; then
    download "$url" "$url.sha256sum"
    tar -C /usr/local/bin --no-same-owner --strip-components 1 -xf "${url##*/}" "linux-$arch/helm"
  fi
}

install_programs() (
  arch=$(dpkg --print-architecture)
  folder=$(mktemp -d)
  trap 'rm -r "$folder"' EXIT
  cd "$folder" || exit
  install_packages
  install_runtime
  install_release kubeadm version -o short
  install_release kubelet --version
  install_release kubectl version --client
  if [[ $ROLE == member ]]; then install_helm; fi
)
