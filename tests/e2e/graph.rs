//! `cloudup graph`.

use crate::{
    harness::{Run, World},
    linode::{CLUSTER, sized},
};

fn draw(world: &World, manifests: &str, format: &str) -> Run {
    world.write("drawn.yaml", manifests);
    world.run(&format!("graph -f drawn.yaml -o {format}")).ok()
}

#[test]
fn a_hundred_groups_take_no_more_boxes_than_one() {
    let world = World::new();
    let (_, group) = CLUSTER.rsplit_once("---\n").unwrap();
    let more = (1..100).map(|n| format!("---\n{}", group.replace("nodes", &format!("pool-{n}"))));
    let large = CLUSTER.to_owned() + &more.collect::<String>();
    let (one, many) = (draw(&world, CLUSTER, "dot"), draw(&world, &large, "dot"));
    assert_eq!(one.stdout.lines().count(), many.stdout.lines().count());
    many.says(r"+ linode.Instance ×200\n100 groups");
    assert!(world.sandbox.requests().iter().all(|request| !request.write));
}

#[test]
fn the_critical_path_is_one_unbroken_chain_from_the_network() {
    let picture = draw(&World::new(), CLUSTER, "mermaid").stdout;
    let mut thick: Vec<_> =
        picture.lines().filter_map(|it| it.trim().split_once(" ==> ")).collect();
    let network = picture.lines().find(|line| line.contains("linode.VPC")).unwrap();
    let (mut at, mut length) = (network.trim().split_once('(').unwrap().0, 1);
    while let Some(next) = thick.iter().position(|(from, _)| *from == at) {
        (at, length) = (thick.remove(next).1, length + 1);
    }
    assert!(thick.is_empty() && length >= 4, "{picture}");
    assert_eq!(picture.matches("stroke-width:3px").count(), length);
}

#[test]
fn each_action_has_its_colour_and_no_change_has_no_box() {
    let world = World::new();
    world.converge(CLUSTER);
    for format in ["svg", "dot", "mermaid"] {
        assert!(!draw(&world, CLUSTER, format).says("no changes").stdout.contains("linode."));
    }
    let edited = sized(1, 1).replace("203.0.113.0/24", "192.0.2.0/24");
    draw(&world, &edited, "mermaid").says(":::delete").says(":::update");
    let svg = draw(&world, &edited, "svg").says(">- linode.Instance<").says("critical path");
    assert!(svg.stdout.starts_with("<svg ") && svg.stdout.ends_with("</svg>\n"));
    draw(&world, CLUSTER.rsplit_once("---").unwrap().0, "mermaid").says(":::held");
}
