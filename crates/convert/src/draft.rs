//! The manifests under construction, and their check by cloudup's own rules.

use std::collections::BTreeMap;

use cloudup_api::*;

use crate::field::Field;

#[derive(Default)]
pub struct Drafts {
    cluster: Option<Draft<ClusterSpec>>,
    groups: Vec<Draft<GroupSpec>>,
    /// Where each group would run, for checking it when there is no cluster.
    sites: BTreeMap<String, Cloud>,
    keys: Vec<Draft<SshCredentialSpec>>,
}

pub struct Draft<T> {
    pub name: String,
    pub spec: T,
    /// Where its fields came from, by the last part of their paths. The empty name is the default.
    places: BTreeMap<&'static str, Place>,
}

impl<T> Draft<T> {
    pub fn new(name: impl Into<String>, source: &Field, spec: T) -> Self {
        Self { name: name.into(), spec, places: [("", source.place())].into() }
    }

    /// Makes problems with the manifest's field of this name point at `source`.
    pub fn trace(&mut self, name: &'static str, source: &Field) {
        self.places.insert(name, source.place());
    }

    fn source(&self, cluster: Option<&str>, spec: Spec) -> Source {
        let name = match spec {
            Spec::Cluster(_) => cluster.unwrap_or(&self.name),
            _ => &self.name,
        };
        let manifest = Manifest { name: name.into(), cluster: cluster.map(Into::into), spec };
        Source::new(
            format!("{}/{name}", manifest.spec.kind()),
            manifest.to_yaml(ApiVersion::V1Alpha3),
        )
    }
}

impl Draft<GroupSpec> {
    pub fn bounds(&mut self, least: &Field, most: &Field) {
        self.spec.min_size = least.number().or(self.spec.min_size);
        self.spec.max_size = most.number().or(self.spec.max_size);
        self.trace("minSize", least);
        self.trace("maxSize", most);
    }
}

impl Drafts {
    pub fn cluster(&mut self, source: &Field, mut cluster: Draft<ClusterSpec>) {
        if let Some(first) = &self.cluster {
            let message = format!("a second cluster, beside {:?}", first.name);
            return source.refuse(message, "convert one cluster at a time");
        }
        let groups = self.groups.iter().map(|group| &group.spec);
        cluster.spec.cluster_autoscaler.enabled =
            groups.clone().any(|it| it.min_size < it.max_size);
        if groups.clone().any(|group| group.autoscale_priority.is_some()) {
            cluster.spec.cluster_autoscaler.expander = Some("priority".into());
        }
        // Every source system reaches the API through a balancer, with no DNS record of ours.
        cluster.spec.api.load_balancer.get_or_insert_default().r#type.get_or_insert_default();
        cluster.spec.topology.dns.r#type = Some(DnsType::None);
        cluster.spec.kubernetes_api_access.extend("0.0.0.0/0".parse::<ipnet::IpNet>());
        source.to_do(
            "the API is open to every address, as it was, and SSH to none; narrow `api.access`, \
             put your address in `sshAccess` and add a Bastion group, because cloudup hands over \
             the cluster's keys by SSH",
        );
        self.cluster = Some(cluster);
    }

    pub fn group(&mut self, source: &Field, cloud: Cloud, group: Draft<GroupSpec>) {
        if self.sites.insert(group.name.clone(), cloud).is_some() {
            source.refuse(format!("a second pool called {:?}", group.name), "rename one of them");
        }
        self.groups.push(group);
    }

    /// One group for each member, as kops has it, with the members spread over the zones.
    pub fn control_plane(&mut self, source: &Field, cloud: Cloud, like: &Draft<GroupSpec>) {
        const MOST_MEMBERS: u32 = 9;
        let members = like.spec.min_size.unwrap_or(1);
        if members > MOST_MEMBERS {
            let message = format!("{members} members are too many for etcd");
            return source.refuse(message, "use 1, 3 or 5");
        }
        let mut zones = like.spec.zones.iter().cycle();
        for member in 1..=members {
            let spec = GroupSpec {
                role: Some(Role::ControlPlane),
                min_size: Some(1),
                max_size: Some(1),
                zones: zones.next().cloned().into_iter().collect(),
                ..like.spec.clone()
            };
            self.group(source, cloud, Draft::new(format!("{}-{member}", like.name), source, spec));
        }
    }

    pub fn key(&mut self, source: &Field, public_key: String) {
        if !self.keys.iter().any(|key| key.spec.public_key == public_key) {
            let name = format!("key-{}", self.keys.len() + 1);
            self.keys.push(Draft::new(name, source, SshCredentialSpec { public_key }));
        }
    }

    /// The manifests as YAML, if they are valid.
    pub fn finish(mut self, name: Option<&str>) -> Result<Vec<String>, Problems> {
        self.groups.sort_by(|one, other| one.name.cmp(&other.name));
        let name = name.or(self.cluster.as_ref().map(|cluster| cluster.name.as_str()));
        let cluster = self
            .cluster
            .iter()
            .map(|it| (it.source(name, Spec::Cluster(it.spec.clone().into())), &it.places));
        let groups = self
            .groups
            .iter()
            .map(|it| (it.source(name, Spec::InstanceGroup(it.spec.clone().into())), &it.places));
        let keys = self
            .keys
            .iter()
            .map(|it| (it.source(name, Spec::SshCredential(it.spec.clone())), &it.places));
        let (sources, places): (Vec<_>, Vec<_>) = cluster.chain(groups).chain(keys).unzip();
        let problems = match self.cluster {
            Some(_) => load(&sources).err().map(|problems| problems.0).unwrap_or_default(),
            None => {
                self.groups.iter().zip(&sources).flat_map(|it| self.check_alone(name, it)).collect()
            }
        };
        let traced = problems.into_iter().take(limits::PROBLEMS).map(|problem| {
            let position = sources.iter().position(|source| *source.name == *problem.place.file);
            let field = problem.path.rsplit('.').next().unwrap_or_default();
            let places = position.and_then(|position| places.get(position));
            let place = places.and_then(|places| places.get(field).or_else(|| places.get("")));
            let path = format!("as {} of {}", problem.path, problem.place.file);
            Problem { place: place.cloned().unwrap_or_default(), path, ..problem }
        });
        Problems::or(traced.collect(), ())?;
        Ok(sources.into_iter().map(|source| source.text).collect())
    }

    /// Checks a group against the least cluster that could hold it.
    fn check_alone(
        &self,
        name: Option<&str>,
        (group, source): (&Draft<GroupSpec>, &Source),
    ) -> Vec<Problem> {
        let zone = group.spec.zones.first().and_then(|zone| zone.rsplit_once('-'));
        let region = Some(zone.map_or("region", |(region, _)| region).to_owned());
        let azure = AzureCluster { subscription_id: "any".into(), ..Default::default() };
        let spec = ClusterSpec {
            cloud_provider: self.sites.get(&group.name).copied(),
            project: Some("any".into()),
            cloud_config: CloudConfig { azure: Some(azure), ..Default::default() },
            kubernetes_version: group.spec.kubernetes_version.clone().unwrap_or("1.34.0".into()),
            subnets: vec![SubnetSpec { name: "any".into(), region, ..Default::default() }],
            ..Default::default()
        };
        let stand_in = Draft { name: "any".into(), spec: (), places: BTreeMap::new() };
        let sources = [stand_in.source(name, Spec::Cluster(spec.into())), source.clone()];
        let mut problems = load(&sources).err().map(|problems| problems.0).unwrap_or_default();
        // A lone template has no zones, and a note has said so.
        problems.retain(|problem| problem.path != "spec.zones");
        problems
    }
}
