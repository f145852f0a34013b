//! Secret Manager.

use base64::{
    Engine,
    engine::general_purpose::{STANDARD, URL_SAFE},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Gce,
    compute::check_labels,
    error::{Error, Result},
    filter::Filter,
    json::{fingerprint, merge, prune, set, text},
    project_number, split_verb,
};
use crate::Request;

const LARGEST_PAYLOAD: usize = 64 << 10;
const PAGE: (&str, usize, usize) = ("pageSize", 25_000, 25_000);

#[derive(Serialize, Deserialize)]
pub struct Secret {
    body: Value,
    /// Each with its payload in base64.
    versions: Vec<(Value, String)>,
}

impl Secret {
    pub fn dump(&self) -> Value {
        let mut body = self.body.clone();
        set(&mut body, "versions", self.versions.len());
        body
    }

    fn add_version(&mut self, data: &str, now: &str) -> Result {
        let bytes = STANDARD.decode(data).or_else(|_| URL_SAFE.decode(data)).unwrap_or_default();
        if bytes.is_empty() || bytes.len() > LARGEST_PAYLOAD {
            return Err(Error::bad_request("The payload must be 1 to 65536 bytes, in base64."));
        }
        let name = format!("{}/versions/{}", text(&self.body["name"]), self.versions.len() + 1);
        let version = json!({"name": name, "createTime": now, "state": "ENABLED"});
        self.versions.push((version.clone(), STANDARD.encode(bytes)));
        Ok(version)
    }

    fn version_call(&mut self, method: &str, target: &str) -> Result {
        let (id, verb) = split_verb(target);
        let number = if id == "latest" { self.versions.len() } else { id.parse().unwrap_or(0) };
        let Some((version, data)) = number.checked_sub(1).and_then(|at| self.versions.get_mut(at))
        else {
            let name = text(&self.body["name"]);
            let message = format!("Secret [{name}] not found or has no versions.");
            return Err(Error::new(404, "notFound", message));
        };
        match (method, verb, text(&version["state"])) {
            ("GET", "", _) => {}
            ("GET", "access", "ENABLED") => {
                return Ok(json!({"name": version["name"], "payload": {"data": data}}));
            }
            ("GET", "access", state) | ("POST", _, state @ "DESTROYED") => {
                let message = format!("{} is in {state} state.", text(&version["name"]));
                return Err(Error::new(400, "failedPrecondition", message));
            }
            ("POST", "enable", _) => set(version, "state", "ENABLED"),
            ("POST", "disable", _) => set(version, "state", "DISABLED"),
            ("POST", "destroy", _) => {
                data.clear();
                set(version, "state", "DESTROYED");
            }
            _ => return Err(Error::unknown_call()),
        }
        Ok(version.clone())
    }
}

impl Gce {
    pub(super) fn secret_manager(
        &mut self,
        request: &Request,
        project: &str,
        rest: &[&str],
    ) -> Result {
        // Replies name the project by its number, whichever way it was asked for.
        let parent = format!("projects/{}/secrets/", project_number(project));
        let (method, now) = (request.method.as_str(), self.clock.timestamp().to_string());
        let Some((target, rest)) = rest.split_first() else {
            return match method {
                "GET" => self.list_secrets(request, &parent),
                "POST" => self.create_secret(request, &parent, &now),
                _ => Err(Error::unknown_call()),
            };
        };
        let (id, verb) = split_verb(target);
        let name = format!("{parent}{id}");
        let missing = || Error::new(404, "notFound", format!("Secret [{name}] not found."));
        let secret = self.secrets.get_mut(&name).ok_or_else(missing)?;
        match (method, verb, rest) {
            ("GET", "", []) => Ok(secret.body.clone()),
            ("PATCH", "", []) => {
                check_labels(&request.body)?;
                for field in request.parameter("updateMask").unwrap_or_default().split(',') {
                    if !["labels", "annotations"].contains(&field) {
                        return Err(Error::bad_request("update_mask is missing or invalid."));
                    }
                    set(&mut secret.body, field, request.body[field].clone());
                }
                Ok(secret.body.clone())
            }
            ("DELETE", "", []) => {
                self.secrets.remove(&name);
                self.policies.remove(&name);
                Ok(json!({}))
            }
            ("POST", "addVersion", []) => {
                secret.add_version(text(&request.body["payload"]["data"]), &now)
            }
            ("GET", "", ["versions"]) => {
                let filter = Filter::parse(request.parameter("filter").unwrap_or_default())?;
                let newest_first = secret.versions.iter().rev().map(|(version, _)| version);
                let versions: Vec<_> = newest_first.filter(|it| filter.accepts(it)).collect();
                let mut body = json!({"versions": versions});
                prune(&mut body);
                Ok(body)
            }
            (_, "", ["versions", version]) => secret.version_call(method, version),
            ("GET", "getIamPolicy", []) | ("POST", "setIamPolicy", []) => {
                Ok(self.policy_call(request, &name, verb)?.body)
            }
            _ => Err(Error::unknown_call()),
        }
    }

    fn list_secrets(&self, request: &Request, parent: &str) -> Result {
        let filter = request.parameter("filter").unwrap_or_default();
        // Here `name:text` looks for the text anywhere in the name.
        let part = filter.strip_prefix("name:").map(|part| part.trim_matches('"'));
        let filter = Filter::parse(if part.is_some() { "" } else { filter })?;
        let wanted = self.secrets.iter().filter(|(name, secret)| {
            name.starts_with(parent)
                && name.contains(part.unwrap_or_default())
                && filter.accepts(&secret.body)
        });
        let (page, token) = self.page(request, PAGE, wanted)?;
        let secrets: Vec<_> = page.iter().map(|(_, secret)| &secret.body).collect();
        let mut body = json!({"secrets": secrets, "nextPageToken": token});
        prune(&mut body);
        Ok(body)
    }

    fn create_secret(&mut self, request: &Request, parent: &str, now: &str) -> Result {
        let id = request.parameter("secretId").unwrap_or_default();
        let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "-_".contains(letter);
        if !(1..=255).contains(&id.len()) || !id.chars().all(is_allowed) {
            return Err(Error::bad_request("The secret ID must match [a-zA-Z0-9_-]{1,255}."));
        }
        if !request.body["replication"].is_object() {
            return Err(Error::bad_request("Secret.replication must be specified."));
        }
        check_labels(&request.body)?;
        let name = format!("{parent}{id}");
        if self.secrets.contains_key(&name) {
            let message = format!("Secret [{name}] already exists.");
            return Err(Error::new(409, "alreadyExists", message));
        }
        let mut body = request.body.clone();
        merge(&mut body, json!({"name": name, "createTime": now, "etag": fingerprint(now)}));
        self.secrets.insert(name, Secret { body: body.clone(), versions: Vec::new() });
        Ok(body)
    }
}
