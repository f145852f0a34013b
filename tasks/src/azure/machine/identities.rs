//! The identities of a machine. Azure's policies add their own, so a tag notes which are cloudup's.

use std::collections::BTreeSet;

use cloudup_clouds::azure::Id;
use cloudup_engine::digest;
use serde::Serialize;
use serde_json::{Value, json};

use crate::azure::{
    json::Json,
    mark::{set_tag, tag},
};

const NOTE: &str = "cloudup-identities";
const SYSTEM: &str = "system";

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Identities {
    pub system_assigned: bool,
    pub user_assigned: BTreeSet<Id>,
}

impl Identities {
    pub(super) fn read(resource: &Value) -> Self {
        Self::split(resource).0
    }

    /// Ours, and the others.
    fn split(resource: &Value) -> (Self, Self) {
        let noted: Vec<&str> = tag(resource, NOTE).unwrap_or_default().split(' ').collect();
        let has_system = resource.text("/identity/type").contains("SystemAssigned");
        let assigned = resource.at("/identity/userAssignedIdentities").as_object();
        let assigned = assigned.into_iter().flat_map(|it| it.keys()).map(Id::new);
        let (ours, others) = assigned.partition(|id| noted.contains(&short(id).as_str()));
        let is_noted = noted.contains(&SYSTEM);
        (
            Self { system_assigned: has_system && is_noted, user_assigned: ours },
            Self { system_assigned: has_system && !is_noted, user_assigned: others },
        )
    }

    pub(super) fn write(&self, resource: &mut Value) {
        let others = Self::split(resource).1;
        let assigned = self.user_assigned.union(&others.user_assigned);
        let assigned: serde_json::Map<_, _> =
            assigned.map(|id| (id.to_string(), json!({}))).collect();
        let identity = match (self.system_assigned || others.system_assigned, assigned.is_empty()) {
            (false, true) => resource.at("/identity").is_object().then(|| json!({"type": "None"})),
            (true, true) => Some(json!({"type": "SystemAssigned"})),
            (has_system, false) => {
                let kinds =
                    if has_system { "SystemAssigned, UserAssigned" } else { "UserAssigned" };
                Some(json!({"type": kinds, "userAssignedIdentities": assigned}))
            }
        };
        resource.set("/identity", identity);
        let system = self.system_assigned.then(|| SYSTEM.to_owned());
        let note = Vec::from_iter(system.into_iter().chain(self.user_assigned.iter().map(short)));
        set_tag(resource, NOTE, Some(note.join(" ").as_str()).filter(|note| !note.is_empty()));
    }
}

/// A tag holds 256 characters, which is hardly one whole id.
fn short(id: &Id) -> String {
    format!("{:.6}", digest(id.as_str().to_lowercase()))
}
