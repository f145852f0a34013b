{{- range $name, $parameters := .Values.classes }}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: {{ $name }}
  annotations:
    storageclass.kubernetes.io/is-default-class: {{ eq $name $.Values.default | quote }}
provisioner: {{ $.Values.driver }}
parameters: {{ toJson $parameters }}
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true
{{- end }}
