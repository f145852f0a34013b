# A hardened cluster in another team's network. Only the bastion has a public address, and the API
# is reached from inside. The network, its subnet, its NAT and the KMS key must exist.
apiVersion: kops.k8s.io/v1alpha2
kind: Cluster
metadata:
  name: private.k8s.local
spec:
  cloudProvider: gce
  project: my-project
  kubernetesVersion: 1.34.1
  networkID: host-project/shared
  subnets:
  - {name: main, id: shared-subnet, region: us-central1, type: Private}
  api:
    loadBalancer:
      type: Internal
  # Put your own address ranges here.
  kubernetesApiAccess: [10.20.0.0/16]
  sshAccess: [203.0.113.0/24]
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: control-plane
spec:
  role: Master
  machineType: n2-standard-2
  minSize: 3
  zones: [us-central1-a, us-central1-b, us-central1-c]
  gce:
    shieldedVM: {secureBoot: true}
    metadata: {block-project-ssh-keys: "true"}
    # etcd's disks get this key too.
    bootDisk:
      encryptionKey:
        kmsKeyName: projects/my-project/locations/us-central1/keyRings/kubernetes/cryptoKeys/disks
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: nodes
spec:
  role: Node
  machineType: n2d-standard-4
  minSize: 3
  maxSize: 9
  zones: [us-central1-a, us-central1-b, us-central1-c]
  gce:
    confidentialCompute: SEV_SNP
    shieldedVM: {secureBoot: true}
    metadata: {block-project-ssh-keys: "true"}
    bootDisk:
      encryptionKey:
        kmsKeyName: projects/my-project/locations/us-central1/keyRings/kubernetes/cryptoKeys/disks
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: bastion
spec:
  role: Bastion
  zones: [us-central1-a]
  associatePublicIp: true
  gce:
    shieldedVM: {secureBoot: true}
    metadata: {block-project-ssh-keys: "true"}
    bootDisk:
      encryptionKey:
        kmsKeyName: projects/my-project/locations/us-central1/keyRings/kubernetes/cryptoKeys/disks
