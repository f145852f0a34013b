# Cluster API for Azure, with most machine options.
apiVersion: cluster.x-k8s.io/v1beta1
kind: Cluster
metadata:
  name: shop
spec:
  infrastructureRef: {kind: AzureCluster, name: shop}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureCluster
metadata:
  name: shop
spec:
  location: eastus
  subscriptionID: 00000000-0000-0000-0000-000000000000
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: MachineDeployment
metadata:
  name: batch
spec:
  replicas: 3
  template:
    spec:
      version: v1.34.1
      failureDomain: "2"
      infrastructureRef: {kind: AzureMachineTemplate, name: batch}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureMachineTemplate
metadata:
  name: batch
spec:
  template:
    spec:
      vmSize: Standard_D4s_v3
      image:
        marketplace: {publisher: Canonical, offer: ubuntu-24_04-lts, sku: server, version: latest}
      osDisk:
        osType: Linux
        diskSizeGB: 64
        diffDiskSettings: {option: Local, placement: CacheDisk}
      dataDisks:
      - {nameSuffix: data, lun: 3, diskSizeGB: 256, cachingType: ReadOnly, managedDisk: {storageAccountType: Premium_LRS}}
      spotVMOptions: {maxPrice: 40m, evictionPolicy: Delete}
      securityProfile:
        encryptionAtHost: true
        securityType: TrustedLaunch
        uefiSettings: {secureBootEnabled: true, vTpmEnabled: true}
      networkInterfaces: [{subnetName: node, acceleratedNetworking: false}]
      diagnostics: {boot: {storageAccountType: Disabled}}
      additionalTags: {team: batch}
      vmExtensions: [{name: script, protectedSettings: {commandToExecute: planted-extension}}]
