# Has every kind of resource that can be written for Terraform, and text that looks like its templates.
apiVersion: kops.k8s.io/v1alpha2
kind: Cluster
metadata:
  name: tf.example.com
spec:
  cloudProvider: gce
  project: my-project
  kubernetesVersion: 1.34.1
  cloudLabels: {team: platform}
  api: {loadBalancer: {type: Public}}
  kubernetesApiAccess: [203.0.113.0/24]
  sshAccess: [203.0.113.0/24]
  networking: {gce: {}}
  kubelet:
    maxPods: 60
  subnets:
  - {name: main, region: us-central1, type: Private}
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: control-plane
spec:
  role: Master
  zones: [us-central1-a]
  associatePublicIp: true
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: gpus
spec:
  role: Node
  zones: [us-central1-a]
  minSize: 1
  machineType: n1-standard-4
  gcpProvisioningModel: SPOT
  guestAccelerators: [{acceleratorType: nvidia-tesla-t4, acceleratorCount: 1}]
  gce:
    localSSDs: {count: 1}
    disks: [{name: cache, size: 50, type: pd-ssd}]
    shieldedVM: {secureBoot: true}
    metadata:
      note: "${file(\"x\")} $${a} $$${b} %{ if true }%%{ \\ \"\t\r\nEOT\n$"
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: spread
spec:
  role: Node
  zones: [us-central1-a, us-central1-b]
  gce: {mode: Regional}
