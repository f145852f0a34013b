apiVersion: v1
kind: ServiceAccount
metadata: {name: cloud-controller-manager}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "cloudup:cloud-controller-manager"}
rules:
- apiGroups: [""]
  resources: [nodes, nodes/status, services, services/status]
  verbs: [get, list, watch, patch, update]
- {apiGroups: [""], resources: [nodes], verbs: [delete]}
- {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]}
- {apiGroups: ["", events.k8s.io], resources: [events], verbs: [create, patch, update]}
- {apiGroups: [networking.gke.io, discovery.k8s.io], resources: ["*"], verbs: [get, list, watch]}
- {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "cloudup:cloud-controller-manager"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "cloudup:cloud-controller-manager"}
subjects: [{kind: ServiceAccount, name: cloud-controller-manager, namespace: kube-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: "cloudup:cloud-controller-manager"}
rules:
- {apiGroups: ["", coordination.k8s.io], resources: [configmaps, leases], verbs: [create]}
- apiGroups: ["", coordination.k8s.io]
  resources: [configmaps, leases]
  resourceNames: [ingress-uid, cloud-controller-manager]
  verbs: [get, update, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: "cloudup:cloud-controller-manager"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "cloudup:cloud-controller-manager"}
subjects: [{kind: ServiceAccount, name: cloud-controller-manager}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: cloud-controller-manager}
data:
  gce.conf: |
    [global]
    multizone = true
    {{- range $key, $value := .Values.settings }}
    {{ $key }} = {{ quote $value }}
    {{- end }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: cloud-controller-manager}
spec:
  selector:
    matchLabels: {k8s-app: cloud-controller-manager}
  template:
    metadata:
      labels: {k8s-app: cloud-controller-manager}
      annotations: {cloudup.dev/settings: {{ toJson .Values.settings | sha256sum | quote }} }
    spec:
      serviceAccountName: cloud-controller-manager
      priorityClassName: system-cluster-critical
      hostNetwork: true
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      containers:
      - name: controller
        image: {{ quote .Values.image }}
        command: [/cloud-controller-manager, --cloud-provider=gce, --cloud-config=/settings/gce.conf]
        args:
        {{- range $flag, $value := .Values.flags }}
        - {{ printf "--%s=%v" $flag $value | quote }}
        {{- end }}
        # The kubernetes Service may not work before this has given the nodes their pod ranges.
        env: [{name: KUBERNETES_SERVICE_HOST, value: 127.0.0.1}]
        resources: {requests: {cpu: 50m}}
        volumeMounts: [{name: settings, mountPath: /settings}]
      volumes: [{name: settings, configMap: {name: cloud-controller-manager}}]
