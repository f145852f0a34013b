# A control plane on GCP, with a node group on each of GCP, Linode and Azure.
apiVersion: kops.k8s.io/v1alpha2
kind: Cluster
metadata:
  name: three.k8s.local
spec:
  cloudProvider: gce
  project: my-project
  cloudConfig:
    azure:
      subscriptionId: 00000000-0000-0000-0000-000000000000
  kubernetesVersion: 1.34.1
  api:
    loadBalancer:
      type: Public
  # A scale set's addresses are not known beforehand, so its nodes need an API that is open to all.
  kubernetesApiAccess: [0.0.0.0/0]
  # Put your own address range here.
  sshAccess: [203.0.113.0/24]
  networking:
    flannel: {}
  subnets:
  - {name: google, region: us-central1, type: Public, cidr: 10.0.16.0/20}
  - {name: linode, cloudProvider: linode, region: us-ord, type: Public, cidr: 10.1.0.0/24}
  - {name: azure, cloudProvider: azure, region: centralus, type: Public, cidr: 10.2.0.0/24}
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: control-plane
spec:
  role: Master
  machineType: e2-standard-2
  minSize: 1
  maxSize: 1
  subnets: [google]
  zones: [us-central1-a]
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: google
spec:
  role: Node
  machineType: e2-medium
  minSize: 2
  maxSize: 4
  subnets: [google]
  zones: [us-central1-a]
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: linode
spec:
  role: Node
  machineType: g6-standard-2
  minSize: 2
  maxSize: 2
  subnets: [linode]
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: azure
spec:
  role: Node
  machineType: Standard_D2s_v5
  minSize: 2
  maxSize: 2
  subnets: [azure]
  zones: [centralus-1, centralus-2]
