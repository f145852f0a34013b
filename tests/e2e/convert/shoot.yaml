# A Gardener Shoot on GCP.
apiVersion: core.gardener.cloud/v1beta1
kind: Shoot
metadata:
  name: shop
spec:
  region: us-central1
  kubernetes:
    version: 1.34.1
    kubelet:
      maxPods: 64
      evictionHard: {memoryAvailable: 200Mi}
  networking:
    type: cilium
    nodes: 10.250.0.0/16
    pods: 100.96.0.0/11
  provider:
    type: gcp
    workers:
    - name: cache
      minimum: 5
      maximum: 8
      maxSurge: 75%
      priority: 10
      zones: [us-central1-a, us-central1-b, us-central1-c]
      machine:
        type: n2-standard-8
      volume: {size: 1Ti, type: pd-balanced}
      dataVolumes:
      - {name: scratch, type: SCRATCH, size: 375Gi}
      labels: {example.com/Tier: Cache}
      taints: [{key: cache, effect: NoExecute}]
      providerConfig:
        volume: {interface: SCSI}
        minCpuPlatform: Intel Ice Lake
