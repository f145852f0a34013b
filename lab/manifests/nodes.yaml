apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: nodes
spec:
  role: Node
  minSize: 1
  subnets: [main]
  zones: [us-central1-a]
  nodeLabels:
    kops.k8s.io/instancegroup: nodes
    node-role.kubernetes.io/batch: ""
  taints: ["batch:PreferNoSchedule"]
  kubelet:
    maxPods: 50
