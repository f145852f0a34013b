# A cluster for batch and machine-learning work: cheap spot machines, and GPUs that only pods
# with a matching toleration get. Install NVIDIA's GPU operator for the drivers.
apiVersion: kops.k8s.io/v1alpha2
kind: Cluster
metadata:
  name: batch.k8s.local
spec:
  cloudProvider: gce
  project: my-project
  kubernetesVersion: 1.34.1
  api:
    loadBalancer:
      type: Public
  # Put your own address ranges here.
  kubernetesApiAccess: [203.0.113.0/24]
  sshAccess: [203.0.113.0/24]
  subnets:
  - {name: main, region: us-central1, type: Public}
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: control-plane
spec:
  role: Master
  machineType: e2-standard-2
  zones: [us-central1-a]
---
# Add-ons need somewhere to run when the spot machines are taken away.
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: system
spec:
  role: Node
  machineType: e2-standard-2
  minSize: 1
  zones: [us-central1-a]
---
# A regional group takes its machines from whichever zone has room.
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: spot
spec:
  role: Node
  machineType: n2-standard-8
  minSize: 3
  zones: [us-central1-a, us-central1-b, us-central1-c]
  gcpProvisioningModel: SPOT
  gce:
    mode: Regional
    distributionShape: ANY
    localSSDs: {count: 1}
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: spot-t4
spec:
  role: Node
  machineType: n1-standard-8
  minSize: 1
  maxSize: 8
  zones: [us-central1-a, us-central1-b]
  gcpProvisioningModel: SPOT
  guestAccelerators:
  - {acceleratorType: nvidia-tesla-t4, acceleratorCount: 1}
  taints: [nvidia.com/gpu=present:NoSchedule]
---
# G2 machines bring their own GPU.
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: l4
spec:
  role: Node
  machineType: g2-standard-8
  minSize: 1
  maxSize: 4
  zones: [us-central1-a]
  rootVolumeSize: 200
  taints: [nvidia.com/gpu=present:NoSchedule]
