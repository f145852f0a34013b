//! `delete cluster` and what Kubernetes made. The names and shapes here are those of
//! kubernetes/cloud-provider-gcp and the persistent disk driver.

use cloudup_sandbox::Faults;

use super::*;

const REGION: &str = "regions/us-central1";
const DELETE: &str = "delete cluster -f cluster.yaml --yes";

/// What a cluster's controllers know of it.
struct Controller<'a> {
    world: &'a World,
    node: Value,
}

impl<'a> Controller<'a> {
    fn of(world: &'a World, group: &str) -> Self {
        Self { world, node: world.one("instances", group) }
    }

    fn make(&self, collection: &str, name: &str, mut body: Value) -> Value {
        body["name"] = name.into();
        self.world.compute("POST", collection, body)["targetLink"].clone()
    }

    fn network(&self) -> &Value {
        &self.node["networkInterfaces"][0]["network"]
    }

    fn id(&self) -> &str {
        text(&self.node["labels"]["cloudup-id"])
    }

    fn open(&self, name: &str) {
        let tag =
            list(&self.node["tags"]["items"]).iter().find(|it| text(it).ends_with("kubernetes"));
        let rule = json!({"network": self.network(), "targetTags": [tag], "sourceRanges": ["0.0.0.0/0"],
            "allowed": [{"IPProtocol": "tcp", "ports": ["80"]}]});
        self.make("global/firewalls", name, rule);
    }

    /// A public and an internal Service, and a route. `digit` keeps two clusters' names apart.
    fn run(&self, digit: &str) {
        let cluster = digit.repeat(16);
        let [public, internal] = ["b", "c"].map(|it| format!("a{it}{}", digit.repeat(30)));
        let shared = format!("k8s-{cluster}-node");
        for rule in [
            format!("k8s-fw-{public}"),
            format!("k8s-fw-{internal}"),
            format!("{shared}-http-hc"),
            format!("{shared}-hc"),
        ] {
            self.open(&rule);
        }
        let check = self.make("global/httpHealthChecks", &shared, json!({"port": 10256}));
        let pool = json!({"healthChecks": [check], "instances": [self.node["selfLink"]]});
        let pool = self.make(&format!("{REGION}/targetPools"), &public, pool);
        let address = self.make(&format!("{REGION}/addresses"), &public, json!({}));
        let rule =
            json!({"target": pool, "IPProtocol": "TCP", "portRange": "80", "IPAddress": address});
        self.make(&format!("{REGION}/forwardingRules"), &public, rule);

        let check = self.make(
            "global/healthChecks",
            &shared,
            json!({"type": "HTTP", "httpHealthCheck": {"port": 10256}}),
        );
        let group = self.make(
            "zones/us-central1-a/instanceGroups",
            &format!("k8s-ig--{cluster}"),
            json!({"network": self.network()}),
        );
        let members = json!({"instances": [{"instance": self.node["selfLink"]}]});
        self.world.compute("POST", &format!("{}/addInstances", path(&group)), members);
        let service = json!({"loadBalancingScheme": "INTERNAL", "protocol": "TCP", "healthChecks": [check],
            "backends": [{"group": group, "balancingMode": "CONNECTION"}]});
        let service = self.make(&format!("{REGION}/backendServices"), &internal, service);
        let rule = json!({"loadBalancingScheme": "INTERNAL", "backendService": service, "IPProtocol": "TCP",
            "ports": ["80"], "subnetwork": self.node["networkInterfaces"][0]["subnetwork"]});
        self.make(&format!("{REGION}/forwardingRules"), &internal, rule);

        let route = json!({"network": self.network(), "destRange": "100.96.1.0/24",
            "nextHopInstance": self.node["selfLink"], "description": "k8s-node-route"});
        self.make(
            "global/routes",
            &format!("cloudup-{}-0b9f3c1e-7d52-4a86-9c3b-5e1f2a4d6c70", self.id()),
            route,
        );
    }

    fn attach_volume(&self, name: &str) {
        let disk = json!({"sizeGb": "10", "labels": {"cloudup-id": self.id()}});
        let disk = self.make("zones/us-central1-a/disks", name, disk);
        let attach = format!("{}/attachDisk", path(&self.node["selfLink"]));
        self.world.compute("POST", &attach, json!({"source": disk}));
    }
}

fn start<'a>(world: &'a World, name: &str, group_name: &str, total: usize) -> Controller<'a> {
    world.converge(&(named_cluster(name, "") + &group(group_name, "minSize: 1")));
    machines(world, total);
    Controller::of(world, group_name)
}

#[test]
fn what_kubernetes_made_goes_with_its_cluster_after_the_control_plane_and_with_no_other() {
    let world = World::new();
    let neighbour = start(&world, "next.k8s.local", "theirs", 2);
    neighbour.run("1");
    neighbour.attach_volume("pvc-theirs");
    let before = world.dump();
    start(&world, "demo.k8s.local", "ours", 4).run("2");
    world.run("update cluster demo.k8s.local --detailed-exitcode").ok();
    let preview = world.run("delete cluster -f cluster.yaml").ok();
    preview.says("its firewall rule k8s-fw-ab222").says("named it with the cluster's id");
    let writes = world.writes_during(|| world.delete());
    let first = |part: &str| writes.iter().position(|write| write.path.contains(part)).unwrap();
    assert!(first("/instances/control-plane") < first("/routes/"));
    assert!(first("/targetPools/") < first("/firewalls/k8s-fw-ab"));
    assert_eq!(world.dump(), before);
}

#[test]
fn volumes_and_kept_disks_are_held_with_the_state_until_they_are_pruned() {
    let world = World::new();
    let before = world.dump();
    let keeper = "minSize: 1, gce: {disks: [{name: data, size: 10, autoDelete: false}]}";
    world.converge(&(cluster("") + &group("nodes", keeper)));
    machines(&world, 2);
    Controller::of(&world, "nodes").attach_volume("pvc-one");
    world.run(DELETE).says("pvc-one").says("--prune");
    assert_eq!(world.dump()["gce"].as_object().unwrap().len(), 2);
    assert_eq!(world.all("disks").len(), 2);
    world.run("delete cluster demo.k8s.local --yes --prune").ok();
    assert_eq!(world.dump(), before);
}

#[test]
fn a_deletion_that_someone_elses_rule_blocks_names_it_and_can_be_run_again() {
    let world = World::new();
    let controller = start(&world, "demo.k8s.local", "nodes", 2);
    // The tag alone proves nothing: anyone may aim a rule at the cluster's Nodes.
    controller.open("k8s-monitoring");
    world.run(DELETE).fails("k8s-monitoring");
    world.compute("DELETE", "global/firewalls/k8s-monitoring", json!(null));
    world.run("delete cluster demo.k8s.local --yes").ok();
    assert_eq!(world.dump()["gce"], json!({}));
}

#[test]
fn what_kubernetes_makes_after_the_plan_is_found_by_listing_again() {
    let world = World::new();
    let controller = start(&world, "demo.k8s.local", "nodes", 2);
    world.sandbox.set_faults(Faults { freeze_after_writes: Some(1), ..Faults::default() });
    std::thread::scope(|scope| {
        scope.spawn(|| world.delete());
        World::block_on(world.sandbox.frozen());
        let name = format!("cloudup-{}-0b9f3c1e-7d52-4a86-9c3b-5e1f2a4d6c70", controller.id());
        let route = json!({"network": controller.network(), "destRange": "100.96.1.0/24",
            "nextHopInstance": controller.node["selfLink"], "description": "k8s-node-route"});
        controller.make("global/routes", &name, route);
        world.sandbox.set_faults(Faults::default());
    });
    assert_eq!(world.dump()["gce"], json!({}));
}
