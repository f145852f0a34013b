apiVersion: v1
kind: Secret
metadata:
  name: {{ .Values.name }}
data:
  cloud-config: {{ toJson .Values.settings | b64enc }}
