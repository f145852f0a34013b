#!/bin/bash
# Installs Kubernetes's programs, etcd, Helm, ShellCheck and cloud-init under the folder $1.
set -euo pipefail

tools=$(realpath "$1")
version=1.34.3
conda=$tools/kubernetes-${version%.*}
cloud_init=$tools/cloud-init
mkdir -p "$tools/bin"

if [[ ! -x $conda/bin/shellcheck ]]; then
  micromamba create -y -q -p "$conda" -c conda-forge "kubernetes-server=$version" \
    "kubernetes-node=$version" "kubernetes-client=$version" etcd=3.4.16 kubernetes-helm=3 \
    cni-plugins=1.3.0 coredns=1.8.4 shellcheck=0.10
fi
for program in etcd helm kubeadm kubectl kube-{apiserver,controller-manager,scheduler} shellcheck; do
  ln -sf "$conda/bin/$program" "$tools/bin"
done

write_program() {
  install /dev/stdin "$tools/bin/$1" <<SCRIPT
#!/bin/sh
PYTHONPATH='$cloud_init/package/usr/lib/python3/dist-packages' exec '$cloud_init/bin/python' ${*:2} "\$@"
SCRIPT
}

# Unpacked rather than installed, which would make it run at the next boot.
if [[ ! -x $tools/bin/cloud-init ]]; then
  python3 -m venv "$cloud_init"
  "$cloud_init/bin/pip" -q install configobj==5.0.9 jinja2==3.1.6 jsonpatch==1.33 \
    jsonschema==4.17.3 pyserial==3.5 pyyaml==6.0.2 requests==2.32.3
  apt-cache show cloud-init >/dev/null 2>&1 || apt-get -qq update
  (cd "$cloud_init" && apt-get -qq download cloud-init && dpkg-deb -x cloud-init_*.deb package)
  write_program cloud-init-python
  write_program cloud-init -m cloudinit.cmd.main
fi
