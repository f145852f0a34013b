//! Rolls, upgrades and rotations as the clouds see them. `outside::rolling` adds Kubernetes.

mod autoscaler;
mod previews;
mod replacing;
mod rotation;
mod upgrades;

use std::collections::BTreeSet;

use serde_json::Value;

use crate::harness::{Run, World};

pub const NAME: &str = "roll.k8s.local";

/// A cloud's words for the same small cluster.
#[derive(Clone, Copy)]
pub struct Cloud {
    place: &'static str,
    zones: &'static str,
    pub small: &'static str,
    pub large: &'static str,
}

pub const GCE: Cloud = Cloud {
    place: "cloudProvider: gce\n  project: roll-test\n  subnets: [{name: main, region: us-central1, cidr: 10.0.16.0/20}]",
    zones: "[us-central1-a, us-central1-b, us-central1-c]",
    small: "e2-medium",
    large: "e2-standard-4",
};

pub const LINODE: Cloud = Cloud {
    place: "cloudProvider: linode\n  subnets: [{name: main, region: us-ord, cidr: 10.0.16.0/20}]",
    zones: "[]",
    small: "g6-standard-2",
    large: "g6-standard-4",
};

impl Cloud {
    /// `control_plane` and `nodes` are more fields for those groups, in YAML's flow style.
    pub fn manifests(self, control_plane: &str, nodes: &str) -> String {
        let cluster = format!(
            "apiVersion: kops.k8s.io/v1alpha2\nkind: Cluster\nmetadata: {{name: {NAME}}}\nspec:\n  {}\n  \
             kubernetesVersion: 1.33.4\n  sshAccess: [203.0.113.0/24]\n  \
             kubernetesApiAccess: [203.0.113.0/24]\n  api: {{loadBalancer: {{type: Public}}}}\n",
            self.place
        );
        cluster
            + &self.group("control", "Master", control_plane)
            + &self.group("nodes", "Node", nodes)
    }

    pub fn group(self, name: &str, role: &str, fields: &str) -> String {
        format!(
            "---\napiVersion: kops.k8s.io/v1alpha2\nkind: InstanceGroup\nmetadata: {{name: {name}}}\n\
             spec: {{role: {role}, zones: {}, machineType: {}, {fields}}}\n",
            self.zones, self.small
        )
    }

    /// The manifests with a larger machine type for every group of this role.
    pub fn enlarged(self, manifests: &str, role: &str) -> String {
        let spec = |size| format!("role: {role}, zones: {}, machineType: {size}", self.zones);
        assert!(manifests.contains(&spec(self.small)));
        manifests.replace(&spec(self.small), &spec(self.large))
    }
}

/// A machine, as the sandbox itself has it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Machine {
    pub name: String,
    pub id: String,
    pub provider_id: String,
    pub zone: String,
    pub machine_type: String,
    pub is_running: bool,
}

/// The machines whose names start with this.
pub fn machines(world: &World, group: &str) -> BTreeSet<Machine> {
    let dump = world.dump();
    let text = |value: &Value| value.as_str().unwrap().rsplit('/').next().unwrap().to_owned();
    let on_gce = dump["gce"].as_object().into_iter().flatten();
    let on_gce = on_gce.filter(|(path, _)| path.contains("/instances/")).map(|(_, it)| Machine {
        name: text(&it["name"]),
        id: text(&it["id"]),
        provider_id: format!("gce://roll-test/{}/{}", text(&it["zone"]), text(&it["name"])),
        zone: text(&it["zone"]),
        machine_type: text(&it["machineType"]),
        is_running: it["status"] == "RUNNING",
    });
    let on_linode =
        dump["linode"]["instances"].as_array().into_iter().flatten().map(|it| Machine {
            name: text(&it["label"]),
            id: it["id"].to_string(),
            provider_id: format!("linode://{}", it["id"]),
            zone: text(&it["region"]),
            machine_type: text(&it["type"]),
            is_running: it["status"] == "running",
        });
    on_gce.chain(on_linode).filter(|machine| machine.name.starts_with(group)).collect()
}

pub fn ids(world: &World, group: &str) -> BTreeSet<String> {
    machines(world, group).into_iter().map(|machine| machine.id).collect()
}

/// Waits until the cloud has done what it was asked, and has this many running machines.
#[track_caller]
pub fn settled(world: &World, group: &str, count: usize) -> BTreeSet<Machine> {
    for _ in 0..3000 {
        let all = machines(world, group);
        if all.len() == count && all.iter().all(|machine| machine.is_running) {
            return all;
        }
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    panic!("never {count} running machines: {:?}", machines(world, group));
}

/// A world in which the manifests have been applied, and all this many machines run.
pub fn running(manifests: &str, count: usize) -> World {
    let world = World::new();
    world.update(manifests, "--yes").ok();
    settled(&world, "", count);
    world
}

pub fn roll(world: &World, flags: &str) -> Run {
    world.run(&format!("rolling-update cluster {NAME} {flags}"))
}

#[track_caller]
pub fn assert_nothing_to_roll(world: &World) {
    roll(world, "--detailed-exitcode").ok().says("No machine needs to be rolled");
}
