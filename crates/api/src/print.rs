//! Writes documents out, with keys in order as kops does.

use serde_json::{Value, json};

use crate::{ApiVersion, CLUSTER_LABEL, Document, Kind, Spec, versions, yaml::Node};

/// A document that was built rather than read. Parse its YAML to check it.
#[derive(Clone, Debug, PartialEq)]
pub struct Manifest {
    pub name: String,
    /// The cluster of a group or a key.
    pub cluster: Option<String>,
    pub spec: Spec,
}

impl Manifest {
    pub fn to_value(&self, version: ApiVersion) -> Value {
        let kind = self.spec.kind();
        let mut metadata = json!({"name": self.name});
        if let Some(cluster) = self.cluster.as_ref().filter(|_| kind != Kind::Cluster) {
            metadata["labels"] = json!({CLUSTER_LABEL: cluster});
        }
        let spec = match &self.spec {
            Spec::Cluster(spec) => json!(spec),
            Spec::InstanceGroup(spec) => json!(spec),
            Spec::SshCredential(spec) => json!(spec),
        };
        let document = json!({"kind": kind.as_str(), "metadata": metadata, "spec": spec});
        restated(kind, Node::from(&document), version)
    }

    pub fn to_yaml(&self, version: ApiVersion) -> String {
        to_yaml(&self.to_value(version))
    }
}

impl Document {
    /// The version that the document was written in.
    pub fn version(&self) -> ApiVersion {
        self.origin.version
    }

    /// Every field that was written, honoured or not. Comments are only in `text`.
    pub fn to_value(&self, version: ApiVersion) -> Value {
        restated(self.kind, Node::clone(&self.origin.root), version)
    }

    pub fn to_yaml(&self, version: ApiVersion) -> String {
        to_yaml(&self.to_value(version))
    }
}

fn restated(kind: Kind, mut root: Node, version: ApiVersion) -> Value {
    versions::restate(kind, &mut root, version);
    let mut value = root.to_value();
    value.sort_all_objects();
    value
}

fn to_yaml(value: &Value) -> String {
    // A long id stays on its line, where it can be searched for.
    let options = serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX / 2 };
    // JSON is YAML too.
    serde_saphyr::to_string_with_options(value, options).unwrap_or_else(|_| format!("{value:#}\n"))
}
