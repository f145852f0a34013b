use super::*;

const ON_AWS: &str = "apiVersion: kops.k8s.io/v1alpha2
kind: Cluster
metadata:
  name: aws.example.com
spec:
  cloudProvider: aws
  kubernetesVersion: 1.30.2
  subnets:
  - {name: a, zone: us-east-1a}
";

/// A store with kops's files for our cluster, and for one on a cloud that cloudup lacks.
fn kops_store() -> World {
    let world = World::new();
    let all = manifests(&world);
    let files =
        ["config", "instancegroup/control-plane-us-central1-a", &format!("instancegroup/{NODES}")];
    for (file, document) in files.iter().zip(all.split("---\n")) {
        world.write(&format!("state/{NAME}/{file}"), document);
    }
    world.write("state/aws.example.com/config", ON_AWS);
    world.write("cluster.yaml", all);
    world
}

#[test]
fn kopss_clusters_are_listed_and_printed() {
    let world = kops_store();
    world.run(&CREATE.replace(NAME, "new.k8s.local")).ok();
    assert_eq!(
        world.run("get clusters").ok().stdout,
        "\
NAME             CLOUD  ZONES          VERSION  MANAGED-BY
aws.example.com  aws    us-east-1a     1.30.2   kops
dev.k8s.local    gce    us-central1-a  1.34.3   kops
new.k8s.local    gce    us-central1-a  1.34.3   cloudup
"
    );
    assert_eq!(world.run("get cluster aws.example.com -o yaml").ok().stdout, ON_AWS);
    assert_eq!(world.run(&format!("get {NAME} -o yaml")).ok().stdout, manifests(&world));
}

#[test]
fn nothing_is_written_or_applied_for_a_cluster_that_kops_manages() {
    let world = kops_store();
    let before = files_under(&world.path("state"));
    let requests = world.requests_during(|| {
        for command in [
            "update cluster -f cluster.yaml --yes",
            "update cluster --yes",
            "replace -f cluster.yaml --force",
            "edit cluster --set spec.cloudLabels.a=b",
            "delete cluster --yes",
            &format!("delete ig {NODES} --yes"),
            CREATE,
        ] {
            world.run(&format!("{command} --name {NAME}")).fails("kops manages dev.k8s.local");
        }
    });
    assert!(requests.is_empty());
    assert_eq!(files_under(&world.path("state")), before);
}

#[test]
fn a_cluster_of_ours_comes_and_goes_without_touching_kopss_files() {
    let world = kops_store();
    let before = files_under(&world.path("state"));
    world.run(&format!("{} --yes", CREATE.replace(NAME, "new.k8s.local"))).ok();
    world.run("delete cluster new.k8s.local --yes").ok();
    assert_eq!(files_under(&world.path("state")), before);
}
