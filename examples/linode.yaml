# A cluster on Linode: three control-plane machines behind a NodeBalancer, and a group of nodes.
apiVersion: kops.k8s.io/v1alpha2
kind: Cluster
metadata:
  name: shop.k8s.local
spec:
  cloudProvider: linode
  kubernetesVersion: 1.34.1
  cloudLabels:
    team: platform
  api:
    loadBalancer:
      type: Public
  # Put your own address ranges here.
  kubernetesApiAccess: [203.0.113.0/24]
  sshAccess: [203.0.113.0/24]
  subnets:
  - {name: main, region: us-ord, type: Public, cidr: 10.0.16.0/20}
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: control-plane
spec:
  role: Master
  machineType: g6-dedicated-2
  minSize: 3
  maxSize: 3
  subnets: [main]
  linode:
    # No two of them share a host.
    placementGroup: {policy: strict}
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: nodes
spec:
  role: Node
  machineType: g6-standard-4
  image: linode/ubuntu24.04
  minSize: 3
  maxSize: 3
  subnets: [main]
  linode:
    diskEncryption: true
    volumes:
    - {name: cache, size: 50, deleteWithMachine: true}
