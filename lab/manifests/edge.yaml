apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: edge
spec:
  role: Node
  minSize: 1
  subnets: [edge]
