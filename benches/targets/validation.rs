//! `validate cluster` against a real API server, which has a Node and ten pods for each machine.

use serde_json::json;

use crate::{
    clouds::workload,
    harness::{Kubernetes, World},
    measure::{figure, median},
};

const PODS: usize = 10;

fn register(kubernetes: &Kubernetes, machine: &str) {
    let [_, project, _, zone, _, name] = machine.split('/').collect::<Vec<_>>()[..] else {
        panic!("{machine} is not a machine's path");
    };
    kubernetes.add_node(name, &format!("gce://{project}/{zone}/{name}"), &json!({}));
    if !name.starts_with("nodes") {
        kubernetes.add_control_plane_pods(name);
    }
    for number in 0..PODS {
        let spec = json!({"nodeName": name, "containers": [{"name": "it", "image": "work"}]});
        let pod = json!({"metadata": {"name": format!("{name}-{number}")}, "spec": spec});
        kubernetes.request("POST", "/api/v1/namespaces/default/pods", &pod).unwrap();
    }
}

pub fn clusters() {
    for size in ["small", "large"] {
        let (world, manifests) = (World::new(), workload(&format!("gce-{size}")));
        world.converge(&manifests);
        let name = manifests.lines().find_map(|line| line.strip_prefix("  name: ")).unwrap();
        let (kubernetes, dump) = (Kubernetes::of(&world, name), world.dump());
        let paths = dump["gce"].as_object().unwrap().keys();
        let machines: Vec<_> = paths.filter(|path| path.contains("/instances/")).collect();
        machines.iter().for_each(|machine| register(&kubernetes, machine));
        let run =
            median(&world, &format!("validate cluster {name} --api-server {}", kubernetes.url));
        figure(&format!("`validate cluster`, {} machines", machines.len()), run.seconds, " s");
        figure("… memory", run.megabytes, " MB");
    }
}
