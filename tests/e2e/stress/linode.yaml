apiVersion: kops.k8s.io/v1alpha2
kind: Cluster
metadata:
  name: life.example.com
spec:
  cloudProvider: linode
  topology:
    dns: {type: None}
  kubernetesVersion: 1.34.1
  cloudLabels:
    team: platform
  api:
    loadBalancer:
      type: Public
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
  machineType: g6-standard-2
  minSize: 1
  maxSize: 1
  subnets: [main]
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: nodes
spec:
  role: Node
  machineType: g6-standard-2
  minSize: 2
  maxSize: 2
  subnets: [main]
