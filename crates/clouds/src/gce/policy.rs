//! IAM policies, which are read and written whole while others write to them too.

use std::{collections::BTreeSet, time::Duration};

use serde_json::{Value, json};

use super::{Client, Method, Service, entries, take_list, text};
use crate::{Backoff, Class, Error, Result};

/// Older versions cannot express conditions, and writing one would drop them.
const VERSION: u8 = 3;
const PATIENCE: Duration = Duration::from_secs(120);
/// Shorter, since a login that lacks the permission gets the same answer.
const DENIAL_PATIENCE: Duration = Duration::from_secs(30);

/// Kept as it came, so that conditions and fields unknown to us are written back unchanged.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Policy(pub serde_json::Map<String, Value>);

impl Policy {
    /// Each role and member that is bound without a condition.
    pub fn grants(&self) -> impl Iterator<Item = (&str, &str)> {
        let bindings = self.0.get("bindings").into_iter().flat_map(entries);
        bindings.filter(|binding| is_unconditional(binding)).flat_map(|binding| {
            entries(&binding["members"]).map(|member| (text(&binding["role"]), text(member)))
        })
    }

    pub fn roles_of(&self, email: &str) -> BTreeSet<String> {
        let is_account = |member: &str| member.strip_prefix("serviceAccount:") == Some(email);
        self.grants().filter(|(_, it)| is_account(it)).map(|(role, _)| role.to_owned()).collect()
    }

    /// Grants and revokes roles of one service account, and drops what a deleted account with
    /// the same address left behind.
    pub fn change(&mut self, email: &str, grant: &BTreeSet<String>, revoke: &BTreeSet<String>) {
        let member = format!("serviceAccount:{email}");
        let deleted = format!("deleted:{member}?");
        let mut missing = grant.clone();
        let mut bindings: Vec<Value> =
            self.0.get("bindings").into_iter().flat_map(entries).cloned().collect();
        bindings.retain_mut(|binding| {
            let role = text(&binding["role"]).to_owned();
            let is_plain = is_unconditional(binding);
            let mut members = take_list(binding, "members");
            members.retain(|other| {
                let is_revoked = is_plain && *other == *member && revoke.contains(&role);
                !is_revoked && !text(other).starts_with(&deleted)
            });
            if is_plain && missing.remove(&role) && !members.iter().any(|it| *it == *member) {
                members.push(member.clone().into());
            }
            let is_used = !members.is_empty();
            binding.as_object_mut().map(|binding| binding.insert("members".into(), members.into()));
            is_used
        });
        bindings.extend(missing.iter().map(|role| json!({"role": role, "members": [member]})));
        self.0.insert("bindings".into(), bindings.into());
    }
}

fn is_unconditional(binding: &Value) -> bool {
    binding["condition"].is_null()
}

impl Client {
    pub async fn policy(&self, service: Service, resource: &str) -> Result<Policy> {
        let path = format!("{resource}:getIamPolicy");
        let method = if service == Service::SecretManager { Method::GET } else { Method::POST };
        let request = self.request(service, method, &path).repeatable();
        let request = match service {
            Service::ResourceManager => {
                request.json(&json!({"options": {"requestedPolicyVersion": VERSION}}))
            }
            _ => request.query("options.requestedPolicyVersion", &VERSION.to_string()),
        };
        self.0.http.json(&request).await.map(Policy)
    }

    /// Reads, changes and writes a policy, and starts again when someone else wrote first. With
    /// `is_new`, an account that IAM cannot see yet is waited for.
    pub async fn edit_policy(
        &self,
        service: Service,
        resource: &str,
        is_new: bool,
        edit: impl Fn(&mut Policy),
    ) -> Result<()> {
        let mut backoff = Backoff::up_to(Duration::from_secs(5));
        loop {
            match self.edit_once(service, resource, &edit).await {
                Err(error) if backoff.elapsed() < patience(&error, service, is_new) => {
                    backoff.pause().await;
                }
                result => return result,
            }
        }
    }

    /// Reads a service account that has just been made, which IAM may not show yet.
    pub async fn new_account(&self, path: &str) -> Result<Value> {
        let mut backoff = Backoff::up_to(Duration::from_secs(5));
        loop {
            match self.get(Service::Iam, path).await {
                Err(error) if backoff.elapsed() < patience(&error, Service::Iam, true) => {
                    backoff.pause().await;
                }
                result => return result,
            }
        }
    }

    async fn edit_once(
        &self,
        service: Service,
        resource: &str,
        edit: &impl Fn(&mut Policy),
    ) -> Result<()> {
        let found = self.policy(service, resource).await?;
        let mut policy = found.clone();
        edit(&mut policy);
        if policy == found {
            return Ok(());
        }
        policy.0.insert("version".into(), VERSION.into());
        let request = self.request(service, Method::POST, &format!("{resource}:setIamPolicy"));
        // The etag makes a repeat fail instead of undoing someone else's write.
        self.send(&request.json(&json!({"policy": policy.0})).repeatable()).await.map(drop)
    }
}

fn patience(error: &Error, service: Service, is_new: bool) -> Duration {
    let is_unseen = error.class == Class::NotFound
        || (error.status == Some(400) && error.message.contains("does not exist"));
    match error.class {
        Class::Conflict | Class::Exists => PATIENCE,
        // IAM also answers 403 for an account that it cannot see yet.
        Class::Denied if is_new && service == Service::Iam => DENIAL_PATIENCE,
        _ if is_new && is_unseen => PATIENCE,
        _ => Duration::ZERO,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn changed(bindings: Value, grant: &[&str], revoke: &[&str]) -> Value {
        let [grant, revoke] =
            [grant, revoke].map(|roles| roles.iter().map(|r| r.to_string()).collect());
        let mut policy = Policy([("bindings".to_owned(), bindings)].into_iter().collect());
        policy.change("a@p", &grant, &revoke);
        policy.0["bindings"].clone()
    }

    #[test]
    fn other_members_and_conditions_survive_a_grant_and_its_revocation() {
        let before = json!([
            {"role": "r", "members": ["serviceAccount:a@p"], "condition": {"title": "t"}},
            {"role": "r", "members": ["user:u"], "future": 1},
        ]);
        let granted = changed(before.clone(), &["r", "s"], &[]);
        assert_eq!(granted[1]["members"], json!(["user:u", "serviceAccount:a@p"]));
        assert_eq!(granted[2], json!({"role": "s", "members": ["serviceAccount:a@p"]}));
        assert_eq!(changed(granted, &[], &["r", "s"]), before);
    }

    #[test]
    fn only_the_same_accounts_deleted_members_are_cleared() {
        let members = ["deleted:serviceAccount:a@p?uid=1", "deleted:serviceAccount:a@p2?uid=2"];
        let after = changed(json!([{"role": "r", "members": members}]), &[], &[]);
        assert_eq!(after, json!([{"role": "r", "members": [members[1]]}]));
    }
}
