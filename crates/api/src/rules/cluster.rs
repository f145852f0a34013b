//! A cluster's name, accounts, DNS, add-ons and control plane.

use itertools::Itertools;

use super::{Check, each, syntax::*};
use crate::*;

/// Names that Azure refuses for a machine's administrator.
const RESERVED_AZURE_USERS: &[&str] =
    &["admin", "administrator", "backup", "guest", "owner", "root", "server", "test", "user"];

pub fn check(config: &Config, check: &mut Check) {
    check.text("metadata.name", &config.name, &DNS_NAME);
    accounts(config, check);
    dns(config, check);
    etcd(&config.spec, check);
    add_ons(config, check);
}

fn accounts(config: &Config, check: &mut Check) {
    let (spec, clouds) = (&config.spec, config.clouds());
    check.refuse_if(
        clouds.contains(&Cloud::Gce) && spec.project.is_none(),
        "project",
        "this field is required when a subnet is on GCP",
        "name the project that pays for the machines",
    );
    check.text("project", &spec.project, &GCE_PROJECT);
    let account = &spec.cloud_config.gce_service_account;
    check.text("cloudConfig.gceServiceAccount", account, &GCE_ACCOUNT);
    check.refuse_if(
        clouds.contains(&Cloud::Azure) && spec.cloud_config.azure.is_none(),
        "cloudConfig.azure.subscriptionId",
        "this field is required when a subnet is on Azure",
        "use the id that `az account show` prints",
    );
    let Some(azure) = &spec.cloud_config.azure else { return };
    check.text("cloudConfig.azure.subscriptionId", &azure.subscription_id, &WORD);
    check.text("cloudConfig.azure.tenantId", &azure.tenant_id, &WORD);
    check.text("cloudConfig.azure.resourceGroupName", &azure.resource_group_name, &AZURE_GROUP);
    check.text("cloudConfig.azure.adminUser", &azure.admin_user, &AZURE_USER);
    check.refuse_if(
        azure.admin_user.as_deref().is_some_and(|user| RESERVED_AZURE_USERS.contains(&user)),
        "cloudConfig.azure.adminUser",
        "Azure reserves this user name",
        "use another, such as kops",
    );
}

fn dns(config: &Config, check: &mut Check) {
    let spec = &config.spec;
    check.text("masterPublicName", &spec.master_public_name, &DNS_NAME);
    check.text("clusterDNSDomain", &spec.cluster_dns_domain, &DNS_NAME);
    check.texts("additionalSans", &spec.additional_sans, &HOST);
    check.refuse_if(
        matches!(
            (config.cloud, config.dns),
            (Cloud::Azure, DnsType::Public | DnsType::Private) | (Cloud::Linode, DnsType::Private)
        ),
        "topology.dns.type",
        &format!("cloudup makes no {} DNS records on {}", config.dns, config.cloud),
        "use None, with `api.loadBalancer`",
    );
    let Some(zone) = &spec.dns_zone else { return };
    let zone = zone.trim_end_matches('.').to_owned();
    check.text("dnsZone", &zone, &DNS_NAME);
    // A name with no dot is the cloud's own name for a zone.
    if let Some(name) = config.api_name.as_ref().filter(|_| zone.contains('.')) {
        check.refuse_if(
            !format!(".{name}").ends_with(&format!(".{zone}")),
            "dnsZone",
            &format!("the API's name {name} is not in this zone"),
            "name a parent of the API's name, or set `masterPublicName`",
        );
    }
}

fn etcd(spec: &ClusterSpec, check: &mut Check) {
    let clusters = || each("etcdClusters", &spec.etcd_clusters);
    check.distinct(clusters().map(|(path, etcd)| (format!("{path}.name"), &etcd.name)));
    for (path, etcd) in clusters() {
        check.refuse_if(
            !["main", "events", "cilium"].contains(&etcd.name.as_str()),
            &format!("{path}.name"),
            &format!("{:?} is not an etcd cluster that kops has", etcd.name),
            "call it main",
        );
        check.warn_if(
            asks_for_more(etcd, spec.main_etcd()),
            &path,
            "one etcd holds everything, so settings that differ from those of main have no effect",
            "move them to the entry called main",
        );
        check.text(&format!("{path}.version"), &etcd.version, &RELEASE);
        check.text(&format!("{path}.image"), &etcd.image, &CONTAINER_IMAGE);
        for (path, variable) in each(&format!("{path}.manager.env"), &etcd.manager.env) {
            check.text(&format!("{path}.name"), &variable.name, &ETCD_VARIABLE);
        }
        let members = || each(&format!("{path}.etcdMembers"), &etcd.etcd_members);
        check.distinct(members().map(|(path, member)| (format!("{path}.name"), &member.name)));
        check.distinct(
            members().map(|(at, member)| (format!("{at}.instanceGroup"), &member.instance_group)),
        );
        for (path, member) in members() {
            check.text(&format!("{path}.volumeType"), &member.volume_type, &WORD);
        }
    }
}

/// kops writes the same settings for every etcd cluster, and those are not worth a warning.
fn asks_for_more(etcd: &EtcdCluster, main: Option<&EtcdCluster>) -> bool {
    let settings = |etcd: &EtcdCluster| {
        let disk = |member: &EtcdMember| EtcdMember {
            name: String::new(),
            instance_group: String::new(),
            ..member.clone()
        };
        let disks = etcd.etcd_members.iter().map(disk).filter(|it| *it != EtcdMember::default());
        EtcdCluster { name: String::new(), etcd_members: disks.collect(), ..etcd.clone() }
    };
    settings(etcd) != EtcdCluster::default() && Some(settings(etcd)) != main.map(settings)
}

fn add_ons(config: &Config, check: &mut Check) {
    let spec = &config.spec;
    if let Some(cilium) = &spec.networking.cilium {
        check.text("networking.cilium.version", &cilium.version, &RELEASE);
    }
    if let Some(calico) = &spec.networking.calico {
        check.text("networking.calico.version", &calico.version, &RELEASE);
    }
    check.refuse_if(
        !spec.kube_proxy.enabled()
            && matches!(config.pod_network, PodNetwork::Flannel | PodNetwork::Kubenet),
        "kubeProxy.enabled",
        "this pod network cannot serve Services without kube-proxy",
        "leave kube-proxy on, or use Cilium",
    );
    let threshold = &spec.cluster_autoscaler.scale_down_utilization_threshold;
    check.refuse_if(
        threshold.iter().any(|text| !text.parse().is_ok_and(|share| (0.0..=1.0).contains(&share))),
        "clusterAutoscaler.scaleDownUtilizationThreshold",
        "this is not a number from 0 to 1",
        "write it like 0.5",
    );
}

/// The rules that need all groups at once.
pub fn check_members(config: &Config, check: &mut Check) {
    let machines: u64 = config.groups.iter().map(|group| u64::from(group.min_size)).sum();
    check.refuse_if(
        machines > limits::MACHINES.into() && config.groups.len() > 1,
        "metadata.name",
        &format!("the groups have {machines} machines, over the limit of {}", limits::MACHINES),
        "lower the groups' `minSize`, or split the cluster",
    );
    let control_plane = config.groups_with(Role::ControlPlane).collect_vec();
    let members: u64 = control_plane.iter().map(|group| u64::from(group.min_size)).sum();
    check.warn_if(
        members == 0,
        "metadata.name",
        "the cluster has no control-plane machine, so no node can join",
        "add an InstanceGroup with `role: ControlPlane`",
    );
    check.warn_if(
        members > 0 && members.is_multiple_of(2),
        "etcdClusters",
        &format!("etcd survives no more failures with {members} members than with one fewer"),
        "use 1, 3 or 5 control-plane machines",
    );
    let names = control_plane.iter().map(|group| &group.name).take(20).join(", ");
    for (path, etcd) in each("etcdClusters", &config.spec.etcd_clusters) {
        for (path, member) in each(&format!("{path}.etcdMembers"), &etcd.etcd_members) {
            let group = config.group(&member.instance_group);
            check.refuse_if(
                group.is_none_or(|group| group.role != Role::ControlPlane),
                &format!("{path}.instanceGroup"),
                &format!("there is no control-plane group {:?}", member.instance_group),
                &format!("add that group, or name one of the control plane's groups [{names}]"),
            );
        }
    }
}
