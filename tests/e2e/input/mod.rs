//! What comes from outside: files as people save them, too much of them, hostile text, and secrets.

mod check;
mod forms;
pub mod impostor;
mod leaks;
mod limits;
mod secrets;
pub mod text;

use cloudup_api::Cloud;

/// A control plane and a group `nodes`, whose `spec` ends the text and can be added to.
pub fn cluster_on(cloud: Cloud) -> String {
    let (account, subnet, zones) = match cloud {
        Cloud::Gce => ("project: my-project", "us-central1", "us-central1-a"),
        Cloud::Linode => ("networkCIDR: 10.0.0.0/16", "us-ord", ""),
        Cloud::Azure => (
            "cloudConfig: {azure: {subscriptionId: 00000000-0000-0000-0000-000000000000}}",
            "eastus",
            "",
        ),
    };
    let group = |name: &str, fields: &[&str]| {
        let head = "---\napiVersion: kops.k8s.io/v1alpha2\nkind: InstanceGroup\n";
        let fields = fields.join("\n  ");
        format!("{head}metadata:\n  name: {name}\nspec:\n  {fields}\n  zones: [{zones}]\n")
    };
    let control_plane = group("control-plane", &["role: Master"]);
    let nodes =
        group("nodes", &["role: Node", "minSize: 2", "maxSize: 3", "associatePublicIp: true"]);
    format!(
        "\
apiVersion: kops.k8s.io/v1alpha2
kind: Cluster
metadata:
  name: in.k8s.local
spec:
  cloudProvider: {cloud}
  {account}
  kubernetesVersion: 1.40.0
  kubernetesApiAccess: [203.0.113.0/24]
  api:
    loadBalancer:
      type: Public
  subnets:
  - {{name: main, region: {subnet}, cidr: 10.0.16.0/20}}
{control_plane}{nodes}"
    )
}

/// Whether text could move a terminal's cursor, change its colours or set its title.
pub fn drives_a_terminal(text: &str) -> bool {
    text.contains(|character: char| character.is_control() && character != '\n')
}
