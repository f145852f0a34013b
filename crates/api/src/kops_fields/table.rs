//! The table itself. `*` stands for any kind, and `*.spec.kubelet` covers `masterKubelet` too.

use super::Entry;

const fn no_effect(parent: &'static str, reason: &'static str, names: &'static str) -> Entry {
    Entry { parent, names, harmless: true, reason }
}

const fn unsupported(parent: &'static str, reason: &'static str, names: &'static str) -> Entry {
    Entry { parent, names, harmless: false, reason }
}

const OTHER_CLOUD: &str = "it is for a cloud that cloudup does not build on";
const NOT_BUILT: &str = "cloudup does not act on it";
const CHART: &str = "cloudup installs the add-on's chart with the chart's own setting";
const NOT_YOURS: &str = "kubeadm and cloudup set it, or Kubernetes has dropped it";
const IMAGE: &str = "the image's own setting stands; a hook can change it";

pub const TABLE: &[Entry] = &[
    no_effect("*", "only Kubernetes writes it", "status"),
    no_effect(
        "*.metadata",
        "Kubernetes's own bookkeeping",
        "annotations creationTimestamp deletionGracePeriodSeconds deletionTimestamp finalizers \
         generateName generation managedFields namespace ownerReferences resourceVersion \
         selfLink uid",
    ),
    no_effect(
        "cluster.spec",
        "kops's own bookkeeping",
        "channel configStore keyStore secretStore masterInternalName gossipConfig \
         dnsControllerGossipConfig DisableSubnetTags",
    ),
    unsupported(
        "cluster.spec",
        OTHER_CLOUD,
        "additionalPolicies externalPolicies awsLoadBalancerController karpenter \
         nodeTerminationHandler podIdentityWebhook warmPool sshKeyName",
    ),
    unsupported(
        "cluster.spec",
        "Kubernetes or kops has dropped it",
        "containerRuntime=containerd docker nodeAuthorization isolateMasters=false",
    ),
    unsupported(
        "cluster.spec",
        "install this add-on yourself, with Helm or kubectl",
        "addons nodeProblemDetector snapshotController externalDns",
    ),
    unsupported(
        "cluster.spec",
        "cloudup encrypts Secrets in etcd with a key of its own",
        "encryptionConfig=false",
    ),
    unsupported("cluster.spec", IMAGE, "updatePolicy=automatic ntp useHostCertificates=false"),
    unsupported(
        "cluster.spec",
        NOT_BUILT,
        "additionalNetworkCIDRs authentication cloudControllerManager kubeDNS \
         serviceAccountIssuerDiscovery target",
    ),
    no_effect("cluster.spec.authorization", "RBAC is always on", "rbac"),
    unsupported("cluster.spec.authorization", "RBAC is always on", "alwaysAllow"),
    no_effect("cluster.spec.iam", "it only matters on AWS", "allowContainerRegistry"),
    unsupported(
        "cluster.spec.iam",
        OTHER_CLOUD,
        "legacy=false permissionsBoundary serviceAccountExternalPermissions \
         useServiceAccountExternalPermissions=false",
    ),
    no_effect("cluster.spec.api", "`topology.dns` decides whether the API gets DNS records", "dns"),
    no_effect(
        "cluster.spec.api.loadBalancer",
        "machines reach the control plane directly, and the balancer sits in its subnet",
        "useForInternalApi subnets",
    ),
    unsupported(
        "cluster.spec.api.loadBalancer",
        OTHER_CLOUD,
        "accessLog additionalSecurityGroups class crossZoneLoadBalancing idleTimeoutSeconds \
         securityGroupOverride sslCertificate sslPolicy",
    ),
    no_effect("cluster.spec.topology", "each subnet's `type` decides", "masters nodes"),
    unsupported(
        "cluster.spec.topology",
        "a bastion is reached at its own address, with no name or balancer",
        "bastion",
    ),
    unsupported("cluster.spec.subnets[]", NOT_BUILT, "additionalRoutes ipv6CIDR publicIP"),
    no_effect(
        "cluster.spec.cloudConfig",
        "cloudup configures the cloud's controller itself",
        "multizone nodeTags nodeInstancePrefix",
    ),
    unsupported(
        "cluster.spec.cloudConfig",
        "machines boot with cloud-init",
        "gceUseStartupScript=false",
    ),
    unsupported(
        "cluster.spec.cloudConfig",
        OTHER_CLOUD,
        "awsEBSCSIDriver disableSecurityGroupIngress elbSecurityGroup nlbSecurityGroupMode \
         nodeIPFamilies openstack spotinstOrientation spotinstProduct useIPBasedNodeNames \
         vSphereCoreDNSServer vSphereDatacenter vSphereDatastore vSpherePassword \
         vSphereResourcePool vSphereServer vSphereUsername",
    ),
    no_effect(
        "cluster.spec.cloudConfig.azure",
        "machines never read the state store",
        "storageAccountID",
    ),
    unsupported("cluster.spec.cloudConfig.azure", NOT_BUILT, "routeTableName"),
    unsupported("cluster.spec.cloudConfig.gcpPDCSIDriver", CHART, "version"),
    no_effect(
        "cluster.spec.etcdClusters[]",
        "kubeadm runs etcd, always with TLS",
        "cpuRequest memoryRequest provider enableEtcdTLS enableTLSAuth",
    ),
    unsupported(
        "cluster.spec.etcdClusters[]",
        "`cloudup backup` copies snapshots to the state store",
        "backups",
    ),
    no_effect(
        "cluster.spec.etcdClusters[].etcdMembers[]",
        "disks are encrypted wherever the cloud does so by default",
        "encryptedVolume",
    ),
    unsupported("cluster.spec.etcdClusters[].etcdMembers[]", OTHER_CLOUD, "kmsKeyId"),
    no_effect(
        "cluster.spec.etcdClusters[].manager",
        "cloudup does not run etcd-manager",
        "discoveryPollInterval image logLevel",
    ),
    unsupported(
        "cluster.spec.etcdClusters[].manager",
        "kubeadm and cloudup set this",
        "listenClientHTTPURLs listenMetricsURLs",
    ),
    unsupported(
        "cluster.spec.networking",
        "cloudup installs no pod network for it, as with `cni: {}`",
        "amazonvpc canal classic external kindnet kopeio kuberouter lyftvpc romana weave",
    ),
    unsupported("cluster.spec.networking.cni", OTHER_CLOUD, "usesSecondaryIP=false"),
    unsupported(
        "cluster.spec.networking.cilium",
        CHART,
        "accessLog agentLabels agentPodAnnotations agentPrometheusPort allowLocalhost \
         autoDirectNodeRoutes autoIpv6NodeRoutes bpfCTGlobalAnyMax bpfCTGlobalTCPMax \
         bpfLBAlgorithm bpfLBMaglevTableSize bpfLBMapMax bpfLBSock bpfLBSockHostNSOnly \
         bpfNATGlobalMax bpfNeighGlobalMax bpfPolicyMapMax bpfRoot chainingMode clusterID \
         clusterName cniBinPath cniExclusive containerRuntime containerRuntimeEndpoint \
         containerRuntimeLabels cpuRequest debug debugVerbose device disableCNPStatusUpdates \
         disableConntrack disableEndpointCRD disableIpv4 disableK8sServices disableMasquerade \
         enableBPFMasquerade enableEndpointHealthChecking enableHostFirewall \
         enableHostReachableServices enableipv4 enableipv6 enableL7Proxy \
         enableLocalRedirectPolicy enablePolicy enableRemoteNodeIdentity enableServiceTopology \
         enableTracing enableUnreachableRoutes envoyLog etcdManaged extraConfig gatewayAPI \
         identityAllocationMode identityChangeGracePeriod ingress ipam IPTablesRulesNoinstall \
         ipv4ClusterCidrMaskSize ipv4Node ipv4Range ipv4ServiceRange ipv6ClusterAllocCidr \
         ipv6Node ipv6Range ipv6ServiceRange k8sApiServer k8sKubeconfigPath keepBpfTemplates \
         keepConfig labelPrefixFile labels lb libDir logDriver logOpt logstash logstashAgent \
         logstashProbeTimer memoryRequest metrics monitorAggregation nat46Range nodeEncryption \
         nodeInitBootstrapFile operatorPodAnnotations pprof preallocateBPFMaps prefilterDevice \
         prometheusServeAddr reconfigureKubelet registry removeCbrBridge restartPods restore \
         sidecarIstioProxyImage singleClusterRoute socketPath stateDir \
         toFqdnsDnsRejectResponseCode toFqdnsEnablePoller tracePayloadlen tunnel",
    ),
    unsupported(
        "cluster.spec.networking.calico",
        CHART,
        "allowIPForwarding awsSrcDstCheck bpfEnabled bpfExternalServiceMode \
         bpfKubeProxyIptablesCleanupEnabled bpfLogLevel chainInsertMode cpuRequest crossSubnet \
         encapsulationMode ipipMode iptablesBackend ipv4AutoDetectionMethod \
         ipv6AutoDetectionMethod logSeverityScreen majorVersion nftablesMode \
         prometheusGoMetricsEnabled prometheusMetricsEnabled prometheusMetricsPort \
         prometheusProcessMetricsEnabled registry typhaPrometheusMetricsEnabled \
         typhaPrometheusMetricsPort typhaReplicas vxlanMode",
    ),
    unsupported(
        "cluster.spec.networking.flannel",
        CHART,
        "disableTxChecksumOffloading iptablesResyncSeconds",
    ),
    unsupported("cluster.spec.metricsServer", CHART, "image"),
    unsupported("cluster.spec.certManager", CHART, "featureGates hostedZoneIDs image nameservers"),
    unsupported(
        "cluster.spec.clusterAutoscaler",
        CHART,
        "awsUseStaticInstanceList cordonNodeBeforeTerminating cpuRequest \
         createPriorityExpanderConfig customPriorityExpanderConfig emitPerNodegroupMetrics \
         ignoreDaemonSetsUtilization image memoryRequest podAnnotations \
         skipNodesWithCustomControllerPods",
    ),
    unsupported(
        "*.spec.containerd",
        "put it in `containerd.configOverride` or a hook",
        "address configAdditions gvisor installCriCtl installNerdCtl nri nvidiaGPU packages \
         root selinuxEnabled state useECRCredentialsForMirrors",
    ),
    unsupported("*.spec.containerd.runc", "use `assets.fileRepository` for a mirror", "packages"),
    unsupported("*.spec.kubelet", "use the group's `nodeLabels` and `taints`", "nodeLabels taints"),
    unsupported(
        "*.spec.kubelet",
        NOT_YOURS,
        "allowPrivileged apiServers babysitDaemons bootstrapKubeconfig cgroupDriver=systemd \
         cgroupRoot clientCaFile cloudProvider=external clusterDomain configureCbr0 \
         crashLoopBackOffMaxContainerRestartPeriod dockerDisableSharedPID \
         enableCadvisorJsonEndpoints enableCustomMetrics experimentalAllocatableIgnoreEviction \
         experimentalAllowedUnsafeSysctls hostnameOverride imagePullProgressDeadline \
         kubeconfigPath networkPluginMTU networkPluginName nonMasqueradeCIDR nvidiaGPUs podCIDR \
         podInfraContainerImage podManifestPath reconcileCIDR registerNode=true \
         registerSchedulable requireKubeconfig rootDir rotateCertificates=true \
         seccompProfileRoot tlsCertFile tlsPrivateKeyFile",
    ),
    unsupported(
        "cluster.spec.kubeAPIServer",
        NOT_YOURS,
        "additionalServiceAccountIssuers address admissionControl advertiseAddress \
         anonymousAuth apiServerCount appendAdmissionPlugins auditDynamicConfiguration \
         authorizationRbacSuperUser basicAuthFile bindAddress clientCAFile cloudProvider \
         cpuLimit cpuRequest disableBasicAuth=true enableBootstrapTokenAuth \
         encryptionProviderConfig env etcdCaFile etcdCertFile etcdKeyFile etcdQuorumRead \
         etcdServers etcdServersOverrides experimentalEncryptionProviderConfig image \
         insecureBindAddress insecurePort=0 kubeletCertificateAuthority \
         kubeletClientCertificate kubeletClientKey memoryLimit memoryRequest oidcRequiredClaim \
         proxyClientCertFile proxyClientKeyFile requestheaderAllowedNames \
         requestheaderClientCAFile requestheaderExtraHeaderPrefixes requestheaderGroupHeaders \
         requestheaderUsernameHeaders securePort serviceAccountKeyFile \
         serviceAccountSigningKeyFile serviceClusterIPRange storageBackend=etcd3 \
         storageInitializationTimeout strictTransportSecurityDirectives tlsCertFile \
         tlsPrivateKeyFile tokenAuthFile",
    ),
    unsupported(
        "cluster.spec.kubeControllerManager",
        NOT_YOURS,
        "allocateNodeCIDRs authenticationKubeconfig authorizationKubeconfig cidrAllocatorType \
         cloudProvider clusterCIDR clusterName concurrentServiceSyncs configureCloudRoutes \
         controllers cpuLimit cpuRequest enableLeaderMigration \
         experimentalClusterSigningDuration externalCloudVolumePlugin \
         horizontalPodAutoscalerDownscaleDelay horizontalPodAutoscalerUpscaleDelay \
         horizontalPodAutoscalerUseRestClients image master memoryLimit memoryRequest \
         podEvictionTimeout rootCAFile serviceAccountPrivateKeyFile tlsCertFile \
         tlsPrivateKeyFile",
    ),
    unsupported(
        "cluster.spec.kubeControllerManager.leaderElection",
        NOT_YOURS,
        "leaderElectResourceLock leaderElectResourceName leaderElectResourceNamespace",
    ),
    unsupported(
        "cluster.spec.kubeScheduler",
        NOT_YOURS,
        "authenticationKubeconfig authorizationKubeconfig burst cpuLimit cpuRequest image \
         master maxPersistentVolumes memoryLimit memoryRequest qps tlsCertFile \
         tlsPrivateKeyFile usePolicyConfigMap",
    ),
    unsupported(
        "cluster.spec.kubeScheduler.leaderElection",
        NOT_YOURS,
        "leaderElectResourceLock leaderElectResourceName leaderElectResourceNamespace",
    ),
    unsupported(
        "cluster.spec.kubeProxy",
        NOT_YOURS,
        "clusterCIDR cpuLimit cpuRequest hostnameOverride image master memoryLimit \
         memoryRequest",
    ),
    no_effect(
        "instancegroup.spec",
        "user data is compressed where a cloud's limit needs it",
        "compressUserData",
    ),
    unsupported(
        "instancegroup.spec",
        OTHER_CLOUD,
        "additionalSecurityGroups capacityRebalance=false cpuCredits \
         detailedInstanceMonitoring=false externalLoadBalancers iam \
         instanceInterruptionBehavior instanceMetadata instanceProtection=false \
         manager=CloudGroup maxInstanceLifetime maxPrice mixedInstancesPolicy \
         rootVolumeOptimization=false securityGroupOverride spotDurationInMinutes \
         suspendProcesses tenancy warmPool",
    ),
    unsupported(
        "instancegroup.spec",
        "use `gce.bootDisk`, `azure.osDisk` or `linode.diskEncryption`",
        "rootVolumeDeleteOnTermination=true rootVolumeEncryption=true rootVolumeEncryptionKey",
    ),
    unsupported(
        "instancegroup.spec",
        "format and mount disks with `additionalUserData` or a hook",
        "volumeMounts",
    ),
    unsupported("instancegroup.spec", IMAGE, "updatePolicy=automatic"),
    unsupported(
        "instancegroup.spec.volumes[]",
        "disks are encrypted wherever the cloud does so by default",
        "encrypted=true",
    ),
];
