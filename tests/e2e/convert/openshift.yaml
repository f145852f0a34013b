# An OpenShift MachineSet with its autoscaler and one of its Machines, and a Machine of its own.
apiVersion: autoscaling.openshift.io/v1beta1
kind: MachineAutoscaler
metadata:
  name: render
spec:
  minReplicas: 2
  maxReplicas: 6
  scaleTargetRef: {kind: MachineSet, name: render}
---
apiVersion: machine.openshift.io/v1beta1
kind: MachineSet
metadata:
  name: render
spec:
  template:
    spec:
      providerSpec:
        value:
          kind: GCPMachineProviderSpec
          projectID: shop-project
          region: us-central1
          zone: us-central1-b
          gpus: [{type: nvidia-tesla-t4}]
          restartPolicy: Never
          disks:
          - boot: true
            sizeGb: 64
            image: ubuntu-os-cloud/family/ubuntu-2404-lts-amd64
            labels: {keep: forever}
            encryptionKey:
              kmsKey: {name: boot, keyRing: ring, location: global}
          - {sizeGb: 500, type: pd-ssd, autoDelete: true}
          networkInterfaces: [{network: net, subnetwork: workers}]
---
apiVersion: machine.openshift.io/v1beta1
kind: Machine
metadata:
  name: render-abcde
  ownerReferences: [{kind: MachineSet, name: render}]
---
apiVersion: machine.openshift.io/v1beta1
kind: Machine
metadata:
  name: pet
spec:
  providerSpec:
    value:
      kind: GCPMachineProviderSpec
      region: us-central1
      zone: us-central1-a
      machineType: e2-medium
      deletionProtection: true
      networkInterfaces: [{network: net, subnetwork: workers, publicIP: true}]
