# shellcheck shell=bash disable=SC2034,SC2154
# Joins the cluster with a bootstrap token.

boot_worker() {
  allow_kubelet
  if [[ ! -e $joined ]]; then
    [[ $JOIN_TOKEN ]] || JOIN_TOKEN=$(fetch_join_token)
    render
    # What an attempt that failed left behind.
    rm -f /etc/kubernetes/{kubelet.conf,bootstrap-kubelet.conf,pki/ca.crt}
    systemctl stop kubelet
    kubeadm join --config "$config"
    touch "$joined"
  fi
  rm -f /etc/cloudup/discovery.conf
  systemctl start kubelet
  announce_public_address
  log joined
}

# Brings a machine that has joined in line with this script and its templates.
job_upgrade() {
  install_programs
  identify
  # shellcheck source=/dev/null
  source /run/cloudup/identity
  render
  rm /etc/cloudup/discovery.conf
  kubeadm upgrade node phase kubelet-config --patches /etc/cloudup/patches
  # Kubelets from 1.35 exit when given this flag, which older kubeadms wrote.
  sed -i -E 's/ ?--pod-infra-container-image=[^ "]*//' /var/lib/kubelet/kubeadm-flags.env
  systemctl restart kubelet
}
