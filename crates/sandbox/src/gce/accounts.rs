//! IAM's service accounts.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Gce,
    compute::is_name,
    error::{Error, Result},
    json::{fingerprint, prune, set, text},
    split_verb,
};
use crate::{Reply, Request};

const CREATE_SECONDS: f64 = 1.0;
/// How long after its creation the other services learn of an account.
const SPREAD_SECONDS: f64 = 2.0;

#[derive(Serialize, Deserialize)]
pub struct Account {
    pub body: Value,
    known_at: f64,
}

impl Gce {
    /// Google's own accounts always exist.
    pub(super) fn knows_account(&self, email: &str) -> bool {
        let is_googles = !email.ends_with(".iam.gserviceaccount.com") || email.contains("@gcp-sa-");
        is_googles || self.accounts.contains_key(email)
    }

    pub(super) fn account_is_new(&self, email: &str) -> bool {
        self.accounts.get(email).is_some_and(|account| self.clock.now < account.known_at)
    }

    pub(super) fn service_accounts(
        &mut self,
        request: &Request,
        project: &str,
        rest: &[&str],
    ) -> Result<Reply> {
        let body = match (request.method.as_str(), rest) {
            ("GET", []) => {
                let ours = self.accounts.iter().filter(|(_, it)| it.body["projectId"] == project);
                let (page, token) = self.page(request, ("pageSize", 20, 100), ours)?;
                let accounts: Vec<_> = page.iter().map(|(_, account)| &account.body).collect();
                let mut body = json!({"accounts": accounts, "nextPageToken": token});
                prune(&mut body);
                body
            }
            ("POST", []) => {
                let account = self.create_account(project, &request.body)?;
                return Ok(Reply::new(200, account).after(CREATE_SECONDS));
            }
            (_, [target]) => return self.service_account(request, target),
            _ => return Err(Error::unknown_call()),
        };
        Ok(Reply::new(200, body))
    }

    fn service_account(&mut self, request: &Request, target: &str) -> Result<Reply> {
        let (id, verb) = split_verb(target);
        let mut accounts = self.accounts.iter_mut();
        let (email, Account { body, .. }) = accounts
            .find(|(email, account)| *email == id || account.body["uniqueId"] == id)
            .ok_or_else(|| Error::new(404, "notFound", "Unknown service account"))?;
        let (email, name) = (email.clone(), text(&body["name"]).to_owned());
        let reply = match (request.method.as_str(), verb) {
            ("GET", "") => body.clone(),
            ("PATCH", "") => {
                let sent = &request.body["serviceAccount"];
                check_texts(sent)?;
                let mut reply = json!({"name": name});
                for field in text(&request.body["updateMask"]).split(',') {
                    let field = match field {
                        "description" => field,
                        "displayName" | "display_name" => "displayName",
                        _ => return Err(Error::bad_request("update_mask is missing or invalid.")),
                    };
                    set(body, field, sent[field].clone());
                    set(&mut reply, field, sent[field].clone());
                }
                reply
            }
            ("DELETE", "") => {
                let id = text(&body["uniqueId"]).to_owned();
                self.accounts.remove(&email);
                self.policies.remove(&name);
                self.mark_deleted(&email, &id);
                json!({})
            }
            ("POST", "disable" | "enable") => {
                set(body, "disabled", (verb == "disable").then_some(true));
                json!({})
            }
            _ => return self.policy_call(request, &name, verb),
        };
        Ok(Reply::new(200, reply))
    }

    fn create_account(&mut self, project: &str, sent: &Value) -> Result {
        let (id, details) = (text(&sent["accountId"]), &sent["serviceAccount"]);
        if !is_name(id) || !(6..=30).contains(&id.len()) {
            return Err(Error::bad_request(format!(
                "The account ID \"{id}\" must be 6 to 30 characters of [a-z]([-a-z0-9]*[a-z0-9])."
            )));
        }
        check_texts(details)?;
        let domain = project.rsplit(':').collect::<Vec<_>>().join(".");
        let email = format!("{id}@{domain}.iam.gserviceaccount.com");
        if self.accounts.contains_key(&email) {
            let message =
                format!("Service account {id} already exists within project projects/{project}.");
            return Err(Error::new(409, "alreadyExists", message));
        }
        let unique = format!("10{}", self.new_id());
        let mut body = json!({
            "name": format!("projects/{project}/serviceAccounts/{email}"),
            "projectId": project,
            "uniqueId": unique,
            "oauth2ClientId": unique,
            "email": email,
            "etag": fingerprint(&unique),
            "displayName": details["displayName"],
            "description": details["description"],
        });
        prune(&mut body);
        let known_at = self.clock.after(CREATE_SECONDS + SPREAD_SECONDS);
        self.accounts.insert(email, Account { body: body.clone(), known_at });
        Ok(body)
    }
}

fn check_texts(account: &Value) -> Result<()> {
    for (field, most) in [("displayName", 100), ("description", 256)] {
        if text(&account[field]).len() > most {
            return Err(Error::bad_request(format!("The {field} is longer than {most} bytes.")));
        }
    }
    Ok(())
}
