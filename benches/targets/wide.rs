//! The other commands, on shapes that nothing was tuned to. The clouds answer at once, so this is
//! cloudup's own time and the sandbox's.

use crate::{
    clouds::{APPLY, DELETE, NO_CHANGE, PREVIEW, workload},
    harness::{World, edited},
    measure::once,
};

const COMMANDS: [(&str, &str); 14] = [
    ("`check`", "check -f cluster.yaml"),
    ("preview", PREVIEW),
    ("`graph`", "graph -f cluster.yaml"),
    ("`--save-plan`", "update cluster -f cluster.yaml --save-plan plan.json"),
    (
        "`--target terraform`",
        "update cluster -f cluster.yaml --target terraform --out terraform --state rendered --yes",
    ),
    ("`convert`", "convert -f cluster.yaml"),
    ("create", APPLY),
    ("nothing to change", NO_CHANGE),
    ("`get instancegroups`", "get instancegroups --name NAME"),
    ("`get instances`", "get instances --name NAME"),
    ("`rolling-update` preview", "rolling-update cluster NAME --force"),
    ("delete", DELETE),
    ("create with `--sandbox`", "update cluster -f cluster.yaml --sandbox --yes"),
    (
        "nothing to change with `--sandbox`",
        "update cluster -f cluster.yaml --sandbox --detailed-exitcode",
    ),
];

fn shapes() -> Vec<(&'static str, String)> {
    let small = workload("gce-small");
    let group = |name: &str, spec: String| {
        format!(
            "\n---\napiVersion: kops.k8s.io/v1alpha2\nkind: InstanceGroup\nmetadata: {{name: {name}}}\n\
             spec: {{role: Node, machineType: e2-medium, {spec}}}\n"
        )
    };
    let sized = |size: u32, subnet: &str, zones: &str| {
        format!("minSize: {size}, maxSize: {size}, subnets: [{subnet}], zones: [{zones}]")
    };
    let central = "us-central1-a, us-central1-b, us-central1-c, us-central1-f";

    let regions = ["us-central1", "us-east1", "us-west1", "europe-west1"];
    let (mut subnets, mut groups) = (String::new(), String::new());
    for (number, region) in regions.iter().cycle().take(100).enumerate() {
        subnets += &format!(
            "  - {{name: s{number}, region: {region}, type: Private, cidr: 10.1.{number}.0/24}}\n"
        );
        groups += &group(
            &format!("g{number}"),
            sized(2, &format!("s{number}"), &format!("{region}-b, {region}-c")),
        );
    }
    let script = "echo a line of a long script; ".repeat(2000);
    let part = format!(
        "additionalUserData: [{{name: a.sh, type: text/x-shellscript, content: \"{script}\"}}]"
    );
    let scripted = (0..50).map(|number| {
        group(&format!("g{number}"), format!("{}, {part}", sized(4, "main", central)))
    });
    vec![
        ("small", small.clone()),
        ("1,000 groups", workload("gce-1000")),
        (
            "100 subnets in 4 regions",
            edited(&small, "  subnets:\n", &format!("  subnets:\n{subnets}")) + &groups,
        ),
        (
            "5,000 machines in a group",
            edited(&small, "10.0.16.0/20", "10.0.0.0/16")
                + &group("many", sized(5000, "main", central)),
        ),
        ("50 groups with 60 KB scripts", small + &scripted.collect::<String>()),
    ]
}

pub fn commands() {
    let shapes = shapes();
    let mut rows = COMMANDS.map(|(title, _)| format!("| {title} |"));
    for (_, manifests) in &shapes {
        let world = World::new();
        world.write("cluster.yaml", manifests);
        let name = manifests.lines().find_map(|line| line.strip_prefix("  name: ")).unwrap();
        for (row, (_, arguments)) in rows.iter_mut().zip(COMMANDS) {
            let run = once(&world, &arguments.replace("NAME", name));
            *row += &format!(" {:.2} s, {:.0} MB |", run.seconds, run.megabytes);
        }
    }
    let titles: String = shapes.iter().map(|(title, _)| format!(" {title} |")).collect();
    println!("\n| Command |{titles}\n|---|{}\n{}", "---|".repeat(shapes.len()), rows.join("\n"));
}
