# A control plane and a node group on GCP, and a second node group on Linode.
apiVersion: kops.k8s.io/v1alpha2
kind: Cluster
metadata:
  name: demo.k8s.local
spec:
  cloudProvider: gce
  project: my-project
  kubernetesVersion: 1.34.1
  cloudLabels:
    team: platform
  api:
    loadBalancer:
      type: Public
  # Put your own address ranges here.
  kubernetesApiAccess: [203.0.113.0/24]
  sshAccess: [203.0.113.0/24]
  networking:
    flannel: {}
  subnets:
  - {name: main, region: us-central1, type: Public, cidr: 10.0.16.0/20}
  - {name: edge, cloudProvider: linode, region: us-ord, type: Public, cidr: 10.1.0.0/24}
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
  subnets: [main]
  zones: [us-central1-a]
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: nodes
spec:
  role: Node
  machineType: e2-medium
  minSize: 2
  maxSize: 6
  subnets: [main]
  zones: [us-central1-a, us-central1-b]
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: edge
spec:
  role: Node
  machineType: g6-standard-2
  minSize: 2
  maxSize: 2
  subnets: [edge]
