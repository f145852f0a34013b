apiVersion: kops.k8s.io/v1alpha2
kind: Cluster
metadata:
  name: life.example.com
spec:
  cloudProvider: azure
  cloudConfig:
    azure:
      subscriptionId: 00000000-0000-0000-0000-000000000000
  networkCIDR: 10.0.0.0/16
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
  - {name: main, region: eastus, type: Public, cidr: 10.0.16.0/20}
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: control-plane
spec:
  role: Master
  machineType: Standard_D2s_v5
  minSize: 1
  maxSize: 1
  subnets: [main]
  zones: [eastus-1]
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: nodes
spec:
  role: Node
  machineType: Standard_D2s_v5
  minSize: 2
  maxSize: 2
  subnets: [main]
  zones: [eastus-1, eastus-2]
