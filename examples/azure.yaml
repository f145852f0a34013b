# A control plane in three zones, an autoscaled node group and a group of spot machines on Azure.
apiVersion: kops.k8s.io/v1alpha2
kind: Cluster
metadata:
  name: azure.k8s.local
spec:
  cloudProvider: azure
  cloudConfig:
    azure:
      # `az account show` prints your own.
      subscriptionId: 00000000-0000-0000-0000-000000000000
  kubernetesVersion: 1.34.1
  cloudLabels:
    team: platform
  api:
    loadBalancer:
      type: Public
  # Put your own address ranges here.
  kubernetesApiAccess: [203.0.113.0/24]
  sshAccess: [203.0.113.0/24]
  networkCIDR: 10.0.0.0/16
  subnets:
  - {name: front, region: eastus, type: Public, cidr: 10.0.0.0/24}
  - {name: back, region: eastus, type: Private, cidr: 10.0.16.0/20}
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: control-plane
spec:
  role: Master
  machineType: Standard_D2s_v5
  minSize: 3
  maxSize: 3
  subnets: [front]
  zones: [eastus-1, eastus-2, eastus-3]
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: nodes
spec:
  role: Node
  machineType: Standard_D4s_v5
  minSize: 2
  maxSize: 6
  subnets: [back]
  zones: [eastus-1, eastus-2]
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: batch
spec:
  role: Node
  machineType: Standard_D8ds_v5
  minSize: 1
  maxSize: 10
  subnets: [back]
  taints: ["workload=batch:NoSchedule"]
  azure:
    spot: {maxPrice: 0.25}
    osDisk:
      ephemeral: {placement: ResourceDisk}
    terminateNotificationTimeout: 5
