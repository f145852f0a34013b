//! Resource Manager's projects, and the IAM policy of any resource.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Gce,
    error::{Error, Result},
    json::{find, fingerprint, list, list_mut, number, prune, set, take, text},
    project_number, split_verb,
};
use crate::{Fault, Reply, Request, faults::hash};

const WRITE_SECONDS: f64 = 1.0;
/// What [`Fault::PolicyRace`] grants.
const COLLEAGUES_ROLE: &str = "roles/browser";
const MEMBER_TYPES: [&str; 7] =
    ["user", "serviceAccount", "group", "domain", "deleted", "principal", "principalSet"];

#[derive(Default, Serialize, Deserialize)]
pub struct Policy {
    bindings: Vec<Value>,
    audit_configs: Value,
    revision: u64,
}

impl Policy {
    /// Leaves out what the sandbox itself has granted.
    pub fn dump(&self) -> Option<Value> {
        let bindings = self.bindings.iter().filter(|binding| binding["role"] != COLLEAGUES_ROLE);
        let bindings: Vec<_> = bindings.collect();
        (!bindings.is_empty()).then(|| json!({"bindings": bindings}))
    }

    fn has_conditions(&self) -> bool {
        self.bindings.iter().any(|binding| binding["condition"].is_object())
    }

    fn etag(&self) -> String {
        fingerprint(self.revision)
    }

    /// A reader that does not ask for version 3 gets conditional roles under another name.
    fn shown(&self, version: i64) -> Value {
        let mut bindings = self.bindings.clone();
        for binding in bindings.iter_mut().filter(|it| version < 3 && it["condition"].is_object()) {
            let digest = hash(take(binding, "condition"));
            set(binding, "role", format!("{}_withcond_{digest:x}", text(&binding["role"])));
        }
        let mut shown = json!({
            "version": if version == 3 && self.has_conditions() { 3 } else { 1 },
            "etag": self.etag(),
            "bindings": bindings,
            "auditConfigs": self.audit_configs,
        });
        prune(&mut shown);
        shown
    }
}

impl Gce {
    pub(super) fn resource_manager(&mut self, request: &Request, target: &str) -> Result<Reply> {
        match (request.method.as_str(), split_verb(target)) {
            ("GET", (project, "")) => {
                let number = project_number(project);
                let body = json!({"projectId": project, "name": project, "projectNumber": number,
                    "lifecycleState": "ACTIVE"});
                Ok(Reply::new(200, body))
            }
            ("POST", (project, verb)) => {
                self.policy_call(request, &format!("projects/{project}"), verb)
            }
            _ => Err(Error::unknown_call()),
        }
    }

    pub(super) fn policy_call(&mut self, request: &Request, on: &str, verb: &str) -> Result<Reply> {
        let body = match verb {
            "getIamPolicy" => {
                let in_query = request.parameter("options.requestedPolicyVersion").into();
                let asked = number(&request.body["options"]["requestedPolicyVersion"]);
                let version = asked.or(number(&in_query)).unwrap_or(1);
                self.policies.get(on).unwrap_or(&Policy::default()).shown(version)
            }
            "setIamPolicy" => {
                return Ok(
                    Reply::new(200, self.set_policy(on, &request.body)?).after(WRITE_SECONDS)
                );
            }
            "testIamPermissions" => {
                let asked = list(&request.body["permissions"]).iter().map(text);
                let held: Vec<_> = asked.filter(|it| !self.settings.denied.contains(*it)).collect();
                json!({"permissions": held})
            }
            _ => return Err(Error::unknown_call()),
        };
        Ok(Reply::new(200, body))
    }

    fn set_policy(&mut self, on: &str, body: &Value) -> Result {
        let sent = &body["policy"];
        for member in find(sent, "bindings.members") {
            self.check_member(text(member))?;
        }
        let version = number(&sent["version"]).unwrap_or(1);
        for binding in list(&sent["bindings"]) {
            let role = text(&binding["role"]);
            if !role.contains("roles/") || role.contains("_withcond_") {
                return Err(Error::bad_request(format!("Role {role} is not supported.")));
            }
            if binding["condition"].is_object() && version < 3 {
                return Err(Error::bad_request("A policy with conditions must have version 3."));
            }
        }
        let policy = self.policies.entry(on.to_owned()).or_default();
        if self.fault == Some(Fault::PolicyRace) {
            policy.revision += 1;
            let member = format!("user:colleague-{}@example.com", policy.revision);
            policy.bindings.push(json!({"role": COLLEAGUES_ROLE, "members": [member]}));
        }
        if sent["etag"].as_str().is_some_and(|etag| etag != policy.etag()) {
            let message = "There were concurrent policy changes. Please retry the whole \
                           read-modify-write with exponential backoff.";
            return Err(Error::new(409, "aborted", message));
        }
        if policy.has_conditions() && version < 3 && sent["etag"].is_string() {
            return Err(Error::bad_request("The policy's version cannot be lowered from 3."));
        }
        policy.bindings = list(&sent["bindings"]).to_vec();
        policy.bindings.retain(|binding| !list(&binding["members"]).is_empty());
        policy.bindings.sort_by(|a, b| text(&a["role"]).cmp(text(&b["role"])));
        for binding in &mut policy.bindings {
            list_mut(binding, "members").sort_by(|a, b| text(a).cmp(text(b)));
        }
        if text(&body["updateMask"]).contains("auditConfigs") {
            policy.audit_configs = sent["auditConfigs"].clone();
        }
        policy.revision += 1;
        Ok(policy.shown(3))
    }

    fn check_member(&self, member: &str) -> Result<()> {
        match member.split_once(':') {
            Some(("serviceAccount", email))
                if !self.knows_account(email) || self.account_is_new(email) =>
            {
                Err(Error::bad_request(format!("Service account {email} does not exist.")))
            }
            Some((kind, _)) if MEMBER_TYPES.contains(&kind) => Ok(()),
            None if ["allUsers", "allAuthenticatedUsers"].contains(&member) => Ok(()),
            _ => Err(Error::bad_request(format!("The member {member} is of an unknown type."))),
        }
    }

    /// The bindings of a deleted account stay behind under another name.
    pub(super) fn mark_deleted(&mut self, email: &str, id: &str) {
        let was = format!("serviceAccount:{email}");
        for Policy { bindings, revision, .. } in self.policies.values_mut() {
            let members = bindings.iter_mut().flat_map(|binding| list_mut(binding, "members"));
            for member in members.filter(|member| **member == was) {
                *member = format!("deleted:{was}?uid={id}").into();
                *revision += 1;
            }
        }
    }
}
