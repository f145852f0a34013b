//! The machines that managed groups run, all from one list.

use std::{collections::BTreeMap, net::IpAddr, sync::Arc};

use anyhow::Result;
use cloudup_clouds::gce::{Query, entries, text};
use serde_json::Value;

use super::{
    Mig, Project,
    mark::{CLUSTER_LABEL, ID_LABEL, ROLL_LABEL, TEMPLATE_LABEL},
    resource::{Lists, last, optional_text, users_labels},
};

const FIELDS: &str =
    "id,selfLink,status,machineType,labels,networkInterfaces(networkIP,accessConfigs/natIP)";
const KOPS_LABEL: &str = "k8s-io-cluster-name";
const LONGEST_LABEL: usize = 63;

/// An instance as it is running.
#[derive(Clone, Debug, Default)]
pub struct Vm {
    pub id: String,
    pub name: String,
    pub zone: String,
    pub status: String,
    pub machine_type: String,
    pub internal_address: Option<IpAddr>,
    pub public_address: Option<IpAddr>,
    pub roll_hash: Option<String>,
    pub template: Option<String>,
    /// Without cloudup's own.
    pub labels: BTreeMap<String, String>,
}

impl Vm {
    /// Google shows a deletion as a stop.
    pub fn is_stopping(&self) -> bool {
        matches!(self.status.as_str(), "STOPPING" | "PENDING_STOP")
    }

    pub fn read(item: &Value) -> Self {
        let interface = entries(&item["networkInterfaces"]).next().unwrap_or(&Value::Null);
        let access = entries(&interface["accessConfigs"]).next().unwrap_or(&Value::Null);
        Self {
            id: text(&item["id"]).to_owned(),
            name: last(&item["selfLink"]).to_owned(),
            zone: text(&item["selfLink"]).rsplit('/').nth(2).unwrap_or_default().to_owned(),
            status: text(&item["status"]).to_owned(),
            machine_type: last(&item["machineType"]).to_owned(),
            internal_address: text(&interface["networkIP"]).parse().ok(),
            public_address: text(&access["natIP"]).parse().ok(),
            roll_hash: optional_text(&item["labels"][ROLL_LABEL]),
            template: optional_text(&item["labels"][TEMPLATE_LABEL]),
            labels: users_labels(item),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Members {
    /// By the base of their names, which differs for each managed group.
    by_base: Arc<BTreeMap<String, Vec<Vm>>>,
    /// A machine of a cluster with the same name that kops built.
    pub built_by_kops: Option<String>,
}

impl Members {
    pub async fn read(project: &Project) -> Result<Self> {
        project.lists.members.get_or_try_init(|| Self::list(project)).await.cloned()
    }

    async fn list(project: &Project) -> Result<Self> {
        let identity = &project.identity;
        let dashed = identity.cluster.replace('.', "-");
        let mut filter = format!("(labels.{CLUSTER_LABEL} = \"{}\")", identity.prefix);
        if dashed.len() <= LONGEST_LABEL {
            filter += &format!(" OR (labels.{KOPS_LABEL} = \"{dashed}\")");
        }
        let query = Query { filter: &filter, fields: FIELDS };
        let (mut by_base, mut built_by_kops) = (BTreeMap::<_, Vec<Vm>>::new(), None);
        for item in project.list("instances", Lists::Aggregated, query).await? {
            let (vm, labels) = (Vm::read(&item), &item["labels"]);
            if labels[CLUSTER_LABEL].is_null() {
                built_by_kops = Some(vm.name);
            } else if labels[ID_LABEL] == *identity.id && vm.template.is_some() {
                let base = vm.name.rsplit_once('-').unwrap_or_default().0;
                by_base.entry(base.to_owned()).or_default().push(vm);
            }
        }
        Ok(Self { by_base: Arc::new(by_base), built_by_kops })
    }

    pub fn of(&self, mig: &Mig) -> &[Vm] {
        self.by_base.get(&mig.base_instance_name).map_or(&[], Vec::as_slice)
    }
}
