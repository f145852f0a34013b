//! The manifests that the flags of `create cluster` stand for, laid out as kops would.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use cloudup_api::*;
use ipnet::IpNet;
use itertools::Itertools;

use super::flags::{self, Machines, Network, Place};

pub struct Starter<'a> {
    pub name: &'a str,
    pub kubernetes_version: &'a str,
    pub place: &'a Place,
    pub machines: &'a Machines,
    pub network: &'a Network,
}

struct Location {
    cloud: Cloud,
    region: String,
    subnet: String,
}

impl Starter<'_> {
    /// The Cluster, then its groups.
    pub fn manifests(&self) -> Result<Vec<Manifest>> {
        let location = self.location()?;
        let members = self.members()?;
        let cluster = Spec::Cluster(Box::new(self.cluster(&location, &members)?));
        let group = |(name, spec)| Manifest {
            name,
            cluster: Some(self.name.to_owned()),
            spec: Spec::InstanceGroup(Box::new(spec)),
        };
        let cluster = Manifest { name: self.name.to_owned(), cluster: None, spec: cluster };
        Ok([cluster]
            .into_iter()
            .chain(self.groups(&location, &members).into_iter().map(group))
            .collect())
    }

    fn location(&self) -> Result<Location> {
        let zones = self.place.zones.iter().chain(&self.place.control_plane_zones);
        let first = self.place.zones.first().context("--zones is empty")?;
        let cloud = self.place.cloud.or_else(|| cloud_of(first)).with_context(|| {
            format!("cannot tell which cloud has the zone {first}\nhelp: give --cloud gce, linode or azure")
        })?;
        if let Some(zone) =
            zones.clone().find(|it| cloud == Cloud::Gce && cloud_of(it) != Some(cloud))
        {
            bail!(
                "{zone} is not a zone of GCP\nhelp: a zone is a region and a letter, as in us-central1-a"
            );
        }
        let regions = zones.map(|zone| region_of(cloud, zone)).unique().collect_vec();
        let [region] = regions.as_slice() else {
            bail!(
                "the zones are in several regions: {}\n\
                 help: start with one, then add subnets with `cloudup edit cluster`",
                regions.join(", ")
            )
        };
        let subnet = if cloud == Cloud::Azure { self.name } else { region };
        Ok(Location { cloud, region: region.clone(), subnet: subnet.to_owned() })
    }

    /// Each control-plane member's name and zone.
    fn members(&self) -> Result<Vec<(String, &String)>> {
        let given = &self.place.control_plane_zones;
        let zones = if given.is_empty() { &self.place.zones } else { given };
        let zones = zones.iter().unique().collect_vec();
        let usual = if given.is_empty() { 1 } else { zones.len() };
        let count = self.machines.control_plane_count.map_or(usual, usize::from);
        ensure!(
            given.is_empty() || count >= zones.len(),
            "--control-plane-count is less than the number of --control-plane-zones"
        );
        let member = |(index, zone): (usize, &&'_ String)| match count > zones.len() {
            true => format!("{zone}-{}", index / zones.len() + 1),
            false => zone.to_string(),
        };
        let names = zones.iter().cycle().take(count).enumerate().map(member);
        Ok(names.zip(zones.iter().copied().cycle()).collect())
    }

    fn cluster(&self, location: &Location, members: &[(String, &String)]) -> Result<ClusterSpec> {
        let (place, network, cloud) = (self.place, self.network, location.cloud);
        let is_private = network.topology == flags::Topology::Private;
        ensure!(is_private || !self.machines.bastion, "--bastion needs --topology private");
        ensure!(
            cloud != Cloud::Gce || place.project.is_some(),
            "a cluster on GCP needs a project\nhelp: give --project"
        );
        let usual_dns = if network.dns_zone.is_some() { DnsType::Public } else { DnsType::None };
        let dns = network.dns.unwrap_or(usual_dns);
        let needs_balancer = dns == DnsType::None || is_private;
        let balancer =
            network.api_loadbalancer_type.or(needs_balancer.then_some(LoadBalancerType::Public));
        let etcd_member = |(name, _): &(String, _)| EtcdMember {
            name: name.strip_prefix(&format!("{}-", location.region)).unwrap_or(name).to_owned(),
            instance_group: format!("control-plane-{name}"),
            volume_type: self.machines.etcd_storage_type.clone(),
            ..EtcdMember::default()
        };
        let etcd_members = members.iter().map(etcd_member).collect();
        let pod_network = network.networking.replace("gcp", "gce");
        let ssh_access =
            if network.ssh_access.is_empty() { &network.admin_access } else { &network.ssh_access };
        Ok(ClusterSpec {
            cloud_provider: Some(cloud),
            project: place.project.clone().filter(|_| cloud == Cloud::Gce),
            cloud_config: CloudConfig {
                gce_service_account: place.gce_service_account.clone(),
                azure: (cloud == Cloud::Azure).then(|| self.azure()).transpose()?,
                ..CloudConfig::default()
            },
            cloud_labels: self.machines.cloud_labels.iter().cloned().collect(),
            kubernetes_version: self.kubernetes_version.to_owned(),
            network_id: network.network_id.clone(),
            network_cidr: network.network_cidr,
            subnets: self.subnets(location)?,
            networking: serde_json::from_value(serde_json::json!({pod_network: {}}))?,
            topology: Topology { dns: Dns { r#type: Some(dns) } },
            dns_zone: network.dns_zone.clone(),
            api: ApiSpec {
                load_balancer: balancer.map(|it| LoadBalancerSpec { r#type: Some(it) }),
            },
            master_public_name: network.api_public_name.clone(),
            kubernetes_api_access: network.admin_access.clone(),
            ssh_access: ssh_access.clone(),
            etcd_clusters: vec![EtcdCluster {
                name: "main".into(),
                etcd_members,
                ..Default::default()
            }],
            ..ClusterSpec::default()
        })
    }

    fn azure(&self) -> Result<AzureCluster> {
        let place = self.place;
        Ok(AzureCluster {
            subscription_id: place.azure_subscription_id.clone().context(
                "a cluster on Azure needs a subscription\nhelp: give --azure-subscription-id",
            )?,
            tenant_id: place.azure_tenant_id.clone(),
            resource_group_name: place.azure_resource_group_name.clone(),
            admin_user: place.azure_admin_user.clone(),
        })
    }

    /// Ranges are written out, so that adding a subnet later moves none of them.
    fn subnets(&self, location: &Location) -> Result<Vec<SubnetSpec>> {
        let network = self.network;
        let range: IpNet = network.network_cidr.map_or_else(|| "10.0.0.0/16".parse(), Ok)?;
        let blocks = range.subnets(range.prefix_len().max(18) + 2);
        // On GCP, kops leaves the first block free.
        let mut blocks = blocks?.skip((location.cloud == Cloud::Gce).into());
        let mut subnet = |name, kind, id: &Option<String>| SubnetSpec {
            name,
            r#type: Some(kind),
            region: Some(location.region.clone()),
            cidr: blocks.next().filter(|_| id.is_none()),
            id: id.clone(),
            ..SubnetSpec::default()
        };
        let kind = match network.topology {
            flags::Topology::Public => SubnetType::Public,
            flags::Topology::Private => SubnetType::Private,
        };
        let mut subnets = vec![subnet(location.subnet.clone(), kind, &network.subnets)];
        if self.machines.bastion {
            subnets.push(subnet(utility(location), SubnetType::Utility, &network.utility_subnets));
        }
        Ok(subnets)
    }

    fn groups(
        &self,
        location: &Location,
        members: &[(String, &String)],
    ) -> BTreeMap<String, GroupSpec> {
        let machines = self.machines;
        let base = |role, size, zone: &String, image: &Option<String>| GroupSpec {
            role: Some(role),
            min_size: Some(size),
            max_size: Some(size),
            image: image.clone().or_else(|| machines.image.clone()),
            subnets: vec![location.subnet.clone()],
            zones: Vec::from_iter((*zone != location.region).then(|| zone.clone())),
            associate_public_ip: machines.associate_public_ip,
            ..GroupSpec::default()
        };
        let mut groups = BTreeMap::new();
        for (name, zone) in members {
            let spec = GroupSpec {
                machine_type: machines.control_plane_size.clone(),
                root_volume_size: machines.control_plane_volume_size,
                root_volume_type: machines.control_plane_volume_type.clone(),
                ..base(Role::ControlPlane, 1, zone, &machines.control_plane_image)
            };
            groups.insert(format!("control-plane-{name}"), spec);
        }
        let zones = self.place.zones.iter().unique().collect_vec();
        let zone_count = u32::try_from(zones.len()).unwrap_or(u32::MAX);
        let total = machines.node_count.unwrap_or(zone_count);
        for (index, zone) in (0..).zip(&zones) {
            let size = total / zone_count + u32::from(index < total % zone_count);
            let spec = GroupSpec {
                machine_type: machines.node_size.clone(),
                root_volume_size: machines.node_volume_size,
                root_volume_type: machines.node_volume_type.clone(),
                ..base(Role::Node, size, zone, &machines.node_image)
            };
            groups.insert(format!("nodes-{zone}"), spec);
        }
        if let Some(zone) = zones.first().filter(|_| machines.bastion) {
            let spec = GroupSpec {
                subnets: vec![utility(location)],
                associate_public_ip: None,
                ..base(Role::Bastion, 1, zone, &machines.bastion_image)
            };
            groups.insert("bastions".into(), spec);
        }
        groups
    }
}

fn utility(location: &Location) -> String {
    format!("utility-{}", location.subnet)
}

/// `us-central1-a` is GCP's and `eastus-1` Azure's. Linode's regions look like AWS's, so they are
/// never guessed.
fn cloud_of(zone: &str) -> Option<Cloud> {
    match zone.split('-').collect_vec().as_slice() {
        [_, area, letter] if letter.len() == 1 && area.ends_with(|c: char| c.is_ascii_digit()) => {
            Some(Cloud::Gce)
        }
        [_, "1" | "2" | "3"] => Some(Cloud::Azure),
        _ => None,
    }
}
