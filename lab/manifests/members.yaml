apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: control-plane-b
spec:
  role: Master
  subnets: [main]
  zones: [us-central1-b]
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: control-plane-c
spec:
  role: Master
  subnets: [main]
  zones: [us-central1-c]
