//! The readers and writers against resources that real Azure returned.

use std::path::Path;

use cloudup_clouds::{
    Environment, Limiters,
    azure::{Client, Id},
};
use cloudup_engine::Text;
use serde_json::{Value, json};

use super::{cloud::writable, json::Json, *};

/// Every resource in the recordings' replies whose id ends in `/collection/name`.
fn recorded(collection: &str) -> Vec<Value> {
    let folder =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/cloud-apis/recordings/azure");
    let Ok(files) = folder.read_dir() else {
        eprintln!("skipped: {} is missing", folder.display());
        return Vec::new();
    };
    let mut found = Vec::new();
    for file in files {
        let recording: Value =
            serde_json::from_slice(&std::fs::read(file.unwrap().path()).unwrap()).unwrap();
        for body in recording.items("/exchanges").iter().map(|it| it.at("/response_body")) {
            let all = [body]
                .into_iter()
                .chain(body.items("/value"))
                .chain(body.items("/properties/securityRules"));
            found.extend(
                all.filter(|it| it.text("/id").rsplit('/').nth(1) == Some(collection)).cloned(),
            );
        }
    }
    assert!(!found.is_empty(), "no {collection} are recorded");
    found
}

fn cloud_of(resource: &Value) -> Azure {
    let id = resource.id("").unwrap();
    let cluster = Cluster {
        name: "a.example".to_owned(),
        id: "0".to_owned(),
        // Every name then counts as one of ours, so that every reference is read.
        prefix: String::new(),
        group: Id::subscription(id.subscription_id())
            .child("resourceGroups", &id.resource_group().to_uppercase()),
        existing_networks: Vec::new(),
        region: None,
        is_being_deleted: false,
    };
    Azure::new(Client::new(&Environment::default(), None, &Limiters::default()).unwrap(), cluster)
}

/// The paths at which `new` has lost or changed something. Letter case and final newlines aside.
fn losses(old: &Value, new: &Value, path: &str) -> Vec<String> {
    match old {
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(key, it)| losses(it, &new[key], &format!("{path}/{key}")))
            .collect(),
        Value::Array(items) => {
            let each = items.iter().enumerate();
            each.flat_map(|(at, it)| losses(it, &new[at], &format!("{path}/{at}"))).collect()
        }
        Value::String(text) if text.trim().eq_ignore_ascii_case(new.text("")) => Vec::new(),
        _ if old == new => Vec::new(),
        _ => vec![path.to_owned()],
    }
}

fn assert_written_back_unchanged<T: Part>(is_like_ours: fn(&Value) -> bool) {
    for resource in recorded(T::TYPE.rsplit('/').next().unwrap()).into_iter().filter(is_like_ours) {
        let cloud = cloud_of(&resource);
        let old = writable(Some(resource.clone()), T::READ_ONLY);
        let mut new = old.clone();
        T::read(&resource, &cloud).write(&mut new, resource.text("/name"), &cloud);
        let mut lost = losses(&old, &new, "");
        // A balancer's frontends, pools and probes list the rules that use them, which is read-only.
        let users = ["loadBalancingRules", "inboundNatRules", "inboundNatPools"];
        lost.retain(|path| !path.split('/').nth(5).is_some_and(|field| users.contains(&field)));
        assert_eq!(lost, [""; 0], "{resource}");
    }
}

#[test]
fn recorded_resources_are_written_back_as_they_were_read() {
    assert_written_back_unchanged::<VirtualNetwork>(|_| true);
    assert_written_back_unchanged::<NetworkSecurityGroup>(|_| true);
    assert_written_back_unchanged::<ApplicationSecurityGroup>(|_| true);
    assert_written_back_unchanged::<NatGateway>(|_| true);
    assert_written_back_unchanged::<Identity>(|_| true);
    assert_written_back_unchanged::<PublicIp>(|it| it.text("/sku/name") == "Standard");
    assert_written_back_unchanged::<LoadBalancer>(|it| it.text("/sku/name") == "Standard");
}

#[test]
fn a_recorded_scale_sets_machine_is_written_back_as_it_was_read() {
    const PROFILE: &str = "/properties/virtualMachineProfile";
    for set in recorded("virtualMachineScaleSets") {
        let machine = ScaleSet::read(&set, &cloud_of(&set)).machine;
        let mut written = set.clone();
        machine.write(&mut written, PROFILE);
        let mut lost = losses(&set, &written, "");
        // cloudup never allows passwords, and `Low` is the old word for `Spot`.
        lost.retain(|path| {
            !path.ends_with("/disablePasswordAuthentication") && set.text(path) != "Low"
        });
        assert_eq!(lost, [""; 0], "{set}");
        assert_eq!(ScaleSet::read(&written, &cloud_of(&set)).machine, machine);
        assert_eq!(machine.spot.is_some(), set.to_string().contains("evictionPolicy"));
        assert_eq!(json!(machine.image).text("").split(':').filter(|it| !it.is_empty()).count(), 4);
    }
}

#[test]
fn recorded_instances_and_rules_are_read() {
    for machine in recorded("virtualMachines") {
        let instance = Instance::read(&machine, &Value::Null);
        assert!(
            instance.unique_id.len() == 36 && instance.size.starts_with("Standard_"),
            "{machine}"
        );
        assert!(instance.name.contains("0000"), "{machine}");
    }
    for recorded in recorded("securityRules") {
        let rule = SecurityRule::read(&recorded, &cloud_of(&recorded));
        assert!(
            !rule.ports.is_empty() && rule.sources.is_empty() != rule.from.is_empty(),
            "{recorded}"
        );
        let single = recorded.string("/properties/sourceAddressPrefix").map(Text::from);
        assert!(single.is_none_or(|single| rule.sources.contains(&single)));
    }
}
