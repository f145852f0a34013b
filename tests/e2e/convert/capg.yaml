# Cluster API for GCP in v1beta2, as `kubectl get -o yaml` prints it, with most machine options.
apiVersion: v1
kind: List
items:
- apiVersion: cluster.x-k8s.io/v1beta2
  kind: Cluster
  metadata: {name: shop, namespace: prod, uid: "1", managedFields: [{manager: kubectl}]}
  spec:
    infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: GCPCluster, name: shop}
    controlPlaneRef: {apiGroup: controlplane.cluster.x-k8s.io, kind: KubeadmControlPlane, name: plane}
  status: {phase: Provisioned}
- apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
  kind: GCPCluster
  metadata: {name: shop, namespace: prod}
  spec:
    project: shop-project
    region: us-central1
    additionalLabels: {Team: Shop}
    resourceManagerTags: [{parentID: shop-project, key: env, value: prod}]
  status:
    failureDomains: {us-central1-b: {controlPlane: true}, us-central1-c: {controlPlane: true}}
- apiVersion: controlplane.cluster.x-k8s.io/v1beta2
  kind: KubeadmControlPlane
  metadata: {name: plane, namespace: prod}
  spec:
    version: v1.34.1
    machineTemplate:
      spec:
        infrastructureRef: {kind: GCPMachineTemplate, name: plane}
- apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
  kind: GCPMachineTemplate
  metadata: {name: plane, namespace: prod}
  spec:
    template:
      spec:
        instanceType: n2-standard-2
- apiVersion: cluster.x-k8s.io/v1beta2
  kind: MachinePool
  metadata:
    name: vault
    namespace: prod
    annotations:
      cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "3"
      cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "9"
  spec:
    clusterName: shop
    replicas: 4
    template:
      spec:
        version: v1.34.1
        bootstrap:
          configRef: {kind: KubeadmConfig, name: vault}
        infrastructureRef: {kind: GCPMachinePool, name: vault}
- apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
  kind: KubeadmConfig
  metadata: {name: vault, namespace: prod}
  spec:
    preKubeadmCommands: ["echo ${HOME} planted-command"]
    files: [{path: /etc/token, content: planted-file}]
    joinConfiguration:
      nodeRegistration:
        kubeletExtraArgs:
        - {name: node-labels, value: "tier=vault,zone=safe"}
        - {name: register-with-taints, value: "vault=only:NoSchedule"}
- apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
  kind: GCPMachinePool
  metadata: {name: vault, namespace: prod}
  spec:
    instanceType: n2d-standard-4
    imageFamily: projects/ubuntu-os-cloud/global/images/family/ubuntu-2404-lts-amd64
    rootDeviceSize: 80
    rootDeviceType: pd-ssd
    additionalDisks:
    - deviceType: pd-balanced
      size: 200
      encryptionKey:
        keyType: Managed
        managedKey: {kmsKeyName: projects/shop-project/locations/us-central1/keyRings/r/cryptoKeys/data}
    - {deviceType: local-ssd, size: 10}
    publicIP: true
    ipForwarding: Disabled
    additionalNetworkTags: [vault]
    additionalMetadata: [{key: tier, value: "${not a placeholder}"}, {key: user-data, value: planted-user-data}]
    serviceAccounts:
      email: vault-nodes@shop-project.iam.gserviceaccount.com
      scopes: [https://www.googleapis.com/auth/compute]
    provisioningModel: Spot
    preemptible: true
    onHostMaintenance: Terminate
    confidentialCompute: AMDEncryptedVirtualizationNestedPaging
    shieldedInstanceConfig: {secureBoot: Enabled}
    fromTheFuture: planted-unknown
- apiVersion: v1
  kind: Secret
  metadata: {name: login, namespace: prod}
  stringData: {token: planted-secret}
