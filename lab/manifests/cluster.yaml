apiVersion: kops.k8s.io/v1alpha2
kind: Cluster
metadata:
  name: lab.k8s.local
spec:
  cloudProvider: gce
  project: lab-project
  kubernetesVersion: 1.34.3
  api:
    loadBalancer: {type: Public}
  kubernetesApiAccess: [192.0.2.1/32]
  sshAccess: [192.0.2.1/32]
  subnets:
  - {name: main, region: us-central1, cidr: 10.0.16.0/20}
  - {name: edge, cloudProvider: linode, region: us-ord, cidr: 10.1.0.0/24}
  # The lab has a pod network of its own, and no image of the disk driver.
  networking:
    cni: {}
  cloudConfig:
    gcpPDCSIDriver: {enabled: false}
  # The rest is for very slow machines.
  bootstrap: {timeout: 40m}
  etcdClusters:
  - name: main
    version: 3.5.16
    heartbeatInterval: 1s
    leaderElectionTimeout: 10s
  kubelet:
    runtimeRequestTimeout: 10m
    housekeepingInterval: 60s
  kubeControllerManager:
    nodeMonitorGracePeriod: 3m
    leaderElection: &patient
      leaderElectLeaseDuration: 150s
      leaderElectRenewDeadlineDuration: 120s
      leaderElectRetryPeriod: 15s
  kubeScheduler:
    leaderElection: *patient
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: control-plane
spec:
  role: Master
  subnets: [main]
  zones: [us-central1-a]
