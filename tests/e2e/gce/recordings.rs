//! Replies that other projects recorded from Google, put through our readers.

use cloudup_clouds::{
    Class, Environment, Limiters,
    gce::{Client, Policy, operation_error, reply_error, text},
};
use cloudup_engine::{Found, Owner};
use serde_json::{Value, json};

use cloudup_tasks::gce::*;

use crate::harness::shared;

struct Recordings {
    project: Project,
    folder: std::path::PathBuf,
}

impl Recordings {
    fn open() -> Option<Self> {
        let folder = shared("cloud-apis/recordings/gce")?;
        let environment = Environment::default().with("GOOGLE_OAUTH_ACCESS_TOKEN", "unused");
        let client = Client::new(&environment, &Limiters::default()).unwrap();
        let (id, identity) = ("example-project".into(), Identity::default());
        Some(Self {
            project: Project::new(client, id, identity, Reach::default(), environment),
            folder,
        })
    }

    fn exchanges(&self, name: &str) -> Vec<Value> {
        let file = std::fs::read_to_string(self.folder.join(format!("{name}.json"))).unwrap();
        let file: Value =
            serde_json::from_str(&file.replace("${projectId}", "example-project")).unwrap();
        file["exchanges"].as_array().unwrap().clone()
    }

    fn reply(&self, name: &str, at: usize) -> Value {
        self.exchanges(name)[at]["response_body"].clone()
    }

    /// The first resource of its kind in a reply. None of them carries our mark.
    fn read<T: Resource>(&self, name: &str, at: usize) -> Found<T> {
        let reply = self.reply(name, at);
        let found = self.project.found::<T>(resources(&reply, T::COLLECTION)[0]);
        assert_eq!(found.owner, Owner::Foreign("someone else".into()));
        found
    }
}

fn resources<'a>(value: &'a Value, collection: &str) -> Vec<&'a Value> {
    let inside = |child| resources(child, collection);
    match value {
        _ if text(&value["selfLink"]).rsplit('/').nth(1) == Some(collection) => vec![value],
        Value::Object(fields) => fields.values().flat_map(inside).collect(),
        Value::Array(items) => items.iter().flat_map(inside).collect(),
        _ => Vec::new(),
    }
}

#[test]
fn networks_subnets_rules_and_routers_are_read() {
    let Some(all) = Recordings::open() else { return };
    assert!(!all.read::<Network>("network-crud", 3).spec.auto_create_subnetworks);
    let subnet = all.read::<Subnet>("firewall-subnet-disk-updates", 4);
    assert_eq!(
        (subnet.name.as_str(), subnet.spec.network.name()),
        ("us-central1/default", "default")
    );
    assert_eq!(subnet.spec.cidr.to_string(), "10.128.0.0/20");
    assert_eq!(subnet.live["gke-dev-pods-c80c41a4"].to_string(), "10.52.0.0/14");
    let rule = all.read::<Firewall>("firewall-subnet-disk-updates", 0).spec;
    assert_eq!(
        json!([rule.allowed, rule.target_tags]),
        json!([["tcp:21-25", "tcp:22"], ["oldtag"]])
    );
    assert_eq!(
        (rule.priority, rule.disabled, rule.source_ranges),
        (1000, false, ["203.0.113.3".into()].into())
    );
    let router = all.read::<Router>("router-nat-errors", 23).spec;
    assert_eq!(router.network.name(), "${networkID}");
    assert!(router.nat_subnets.is_empty(), "someone else's NAT is not ours");
}

#[test]
fn the_parts_of_a_balancer_are_read() {
    let Some(all) = Recordings::open() else { return };
    let address = all.read::<Address>("forwardingrule-regional", 3);
    assert_eq!((address.live.as_str(), address.spec.subnet), ("203.0.113.3", None));
    let rule = all.read::<ForwardingRule>("forwardingrule-regional", 14).spec;
    assert_eq!((rule.scheme, rule.address), (Scheme::External, "203.0.113.4".into()));
    let file = "healthcheck-backendservice-global-forwardingrule";
    let check = all.read::<HealthCheck>(file, 4);
    assert_eq!(check.spec.port, 0, "an HTTP probe must differ from every HTTPS one");
    let checks = all.read::<BackendService>(file, 8).spec.health_checks;
    assert_eq!(checks.first().unwrap().name(), check.name);
    let group = all.read::<InstanceGroup>("instancegroup-unmanaged", 26);
    assert_eq!(group.spec.network.name(), "${networkID}");
}

#[test]
fn machines_disks_templates_and_groups_are_read() {
    let Some(all) = Recordings::open() else { return };
    let instance = all.read::<Instance>("instance-template-disk", 16);
    assert_eq!(instance.name, "us-central1-a/computeinstance2-xnsehxa3np4w");
    assert_eq!(instance.live.internal_address, "10.128.0.6".parse().ok());
    assert_eq!(
        (instance.live.zone.as_str(), instance.live.public_address),
        ("us-central1-a", None)
    );
    let machine = instance.spec.machine;
    assert_eq!((machine.machine_type.as_str(), machine.boot_disk.size_gb), ("n1-standard-1", 10));
    assert_eq!(machine.interfaces[0].subnet.name(), "us-central1/default");
    let listed = all.read::<Instance>("instance-labels-metadata", 0).spec.machine;
    assert_eq!(
        listed.service_account.unwrap().email,
        "sa2@example-project.iam.gserviceaccount.com".into()
    );
    let disk = all.read::<Disk>("firewall-subnet-disk-updates", 9).spec;
    assert_eq!((disk.size_gb, disk.disk_type.as_str()), (80, "pd-standard"));
    let template = all.read::<Template>("autoscaler-mig-template", 4).spec.machine;
    assert_eq!(
        template.boot_disk.image.unwrap(),
        "projects/debian-cloud/global/images/debian-9-stretch-v20190514"
    );
    assert!(template.interfaces[0].public_ip && template.options.scheduling.automatic_restart);
    let mig = all.read::<Mig>("autoscaler-mig-template", 3).spec;
    assert_eq!((mig.template.name(), mig.size), ("instance-template-1", 1));
    assert_eq!(mig.update_policy, Mig::OPPORTUNISTIC);
}

#[test]
fn accounts_policies_and_dns_are_read() {
    let Some(all) = Recordings::open() else { return };
    let account = ServiceAccount::found(&all.project, &all.reply("serviceaccount-project-iam", 1));
    assert_eq!(ServiceAccount::email(&account.name, "example-project"), account.live);
    let policy = Policy(all.reply("serviceaccount-project-iam", 3).as_object().unwrap().clone());
    assert!(
        policy
            .roles_of("sa2@example-project.iam.gserviceaccount.com")
            .contains("roles/alloydb.serviceAgent")
    );
    let (mut edited, role) = (policy.clone(), [roles::VIEWER.to_owned()].into());
    edited.change(&account.live, &role, &[].into());
    assert_eq!(edited.roles_of(&account.live), role);
    edited.change(&account.live, &[].into(), &role);
    assert_eq!(edited, policy);

    let zone = DnsZone::read(&all.project, &all.reply("dns-zone-records-address", 4));
    assert!(zone.holds("api.cnrm-dns-example-1bbrvilbauok.com") && !zone.is_private);
    assert!(!zone.holds("not-cnrm-dns-example-1bbrvilbauok.com"));
    let record =
        DnsRecord::found(&all.project, "z/www", &[all.reply("dns-recordset-crud", 1)]).unwrap();
    assert!(!record.is_ours());
    assert_eq!((record.spec.ttl, record.spec.addresses), (300, ["203.0.113.3".into()].into()));
}

#[test]
fn errors_are_sorted_by_what_to_do_next() {
    let Some(all) = Recordings::open() else { return };
    let class = |exchange: &Value| {
        reply_error(exchange["status"].as_u64().unwrap() as u16, &exchange["response_body"]).class
    };
    let refusals = all.exchanges("errors-403-429");
    assert_eq!([class(&refusals[0]), class(&refusals[1])], [Class::Throttled, Class::Denied]);
    let router = all.exchanges("router-nat-errors");
    assert_eq!([class(&router[0]), class(&router[44])], [Class::NotFound, Class::Busy]);
    let failed: Vec<_> = router
        .iter()
        .filter(|it| it["status"] == 200)
        .filter_map(|it| operation_error(&it["response_body"]))
        .collect();
    let [in_use] = failed.as_slice() else { panic!("{failed:?}") };
    assert_eq!(in_use.code, "RESOURCE_IN_USE_BY_ANOTHER_RESOURCE");
    assert!(in_use.message.contains("is already being used by"));
}
