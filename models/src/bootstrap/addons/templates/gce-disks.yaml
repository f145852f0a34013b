apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: pd.csi.storage.gke.io}
spec: {attachRequired: true}
{{- range list "controller" "node" }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: gcp-disk-{{ . }} }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "cloudup:gcp-disk-{{ . }}"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "cloudup:gcp-disk-{{ . }}"}
subjects: [{kind: ServiceAccount, name: gcp-disk-{{ . }}, namespace: kube-system}]
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "cloudup:gcp-disk-node"}
rules: [{apiGroups: [""], resources: [nodes], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "cloudup:gcp-disk-controller"}
rules:
- {apiGroups: ["", storage.k8s.io], verbs: [get, list, watch], resources: [nodes, pods, csinodes, storageclasses, volumeattributesclasses]}
- apiGroups: ["", storage.k8s.io]
  resources: [persistentvolumeclaims, persistentvolumeclaims/status, volumeattachments, volumeattachments/status]
  verbs: [get, list, watch, patch, update]
- {apiGroups: [""], resources: [persistentvolumes], verbs: [get, list, watch, create, patch, update, delete]}
- {apiGroups: [""], resources: [events], verbs: [list, watch, create, patch, update]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: gcp-disk-controller}
spec:
  # Never two at once, so the helpers need no election.
  strategy: {type: Recreate}
  selector:
    matchLabels: {k8s-app: gcp-disk-controller}
  template:
    metadata:
      labels: {k8s-app: gcp-disk-controller}
    spec:
      serviceAccountName: gcp-disk-controller
      priorityClassName: system-cluster-critical
      # Only the host's network reaches the metadata service, which has the credentials.
      hostNetwork: true
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      containers:
      - name: driver
        image: {{ quote .Values.images.driver }}
        args: [--endpoint=unix:/csi/csi.sock, --run-node-service=false, {{ print "--extra-labels=" .Values.diskLabels | quote }}]
        volumeMounts: [{name: socket, mountPath: /csi}]
      {{- range list "provisioner" "attacher" "resizer" }}
      - name: {{ . }}
        image: {{ get $.Values.images . | quote }}
        args:
        - --csi-address=/csi/csi.sock
        - --timeout=250s
        {{- if ne . "resizer" }}
        - --default-fstype=ext4
        {{- end }}
        {{- if eq . "provisioner" }}
        - --extra-create-metadata
        {{- end }}
        volumeMounts: [{name: socket, mountPath: /csi}]
      {{- end }}
      volumes: [{name: socket, emptyDir: {}}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: gcp-disk-node}
spec:
  selector:
    matchLabels: {k8s-app: gcp-disk-node}
  template:
    metadata:
      labels: {k8s-app: gcp-disk-node}
    spec:
      serviceAccountName: gcp-disk-node
      priorityClassName: system-node-critical
      hostNetwork: true
      nodeSelector: {{ toJson .Values.nodes }}
      tolerations: [{operator: Exists}]
      containers:
      - name: driver
        image: {{ quote .Values.images.driver }}
        args: [--endpoint=unix:/csi/csi.sock, --run-controller-service=false, "--node-name=$(NODE)"]
        env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
        securityContext: {privileged: true}
        volumeMounts:
        - {name: socket, mountPath: /csi}
        - {name: kubelet, mountPath: /var/lib/kubelet, mountPropagation: Bidirectional}
        {{- $folders := list "/dev" "/sys" "/etc/udev" "/lib/udev" "/run/udev" }}
        {{- range $index, $path := $folders }}
        - {name: host-{{ $index }}, mountPath: {{ $path }} }
        {{- end }}
      - name: registrar
        image: {{ quote .Values.images.registrar }}
        args:
        - --csi-address=/csi/csi.sock
        - --kubelet-registration-path=/var/lib/kubelet/plugins/pd.csi.storage.gke.io/csi.sock
        volumeMounts: [{name: socket, mountPath: /csi}, {name: registry, mountPath: /registration}]
      volumes:
      - {name: socket, hostPath: {path: /var/lib/kubelet/plugins/pd.csi.storage.gke.io, type: DirectoryOrCreate}}
      - {name: registry, hostPath: {path: /var/lib/kubelet/plugins_registry}}
      - {name: kubelet, hostPath: {path: /var/lib/kubelet}}
      {{- range $index, $path := $folders }}
      - {name: host-{{ $index }}, hostPath: {path: {{ $path }} }}
      {{- end }}
