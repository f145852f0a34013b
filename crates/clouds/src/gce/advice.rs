//! The command that fixes a refusal.

use serde_json::Value;
use url::Url;

use super::{entries, text};

/// A predefined role for each family of permissions; the first match wins.
const ROLES: [(&str, &str); 14] = [
    ("iam.serviceAccounts.actAs", "iam.serviceAccountUser"),
    ("iam.serviceAccounts.getAccessToken", "iam.serviceAccountTokenCreator"),
    ("iam.serviceAccounts.", "iam.serviceAccountAdmin"),
    ("iam.roles.", "iam.roleAdmin"),
    ("resourcemanager.", "resourcemanager.projectIamAdmin"),
    ("secretmanager.", "secretmanager.admin"),
    ("serviceusage.", "serviceusage.serviceUsageConsumer"),
    ("dns.", "dns.admin"),
    ("compute.firewalls.", "compute.securityAdmin"),
    ("compute.instance", "compute.instanceAdmin.v1"),
    ("compute.disks.", "compute.instanceAdmin.v1"),
    ("compute.images.", "compute.imageUser"),
    ("compute.subnetworks.use", "compute.networkUser"),
    ("compute.", "compute.networkAdmin"),
];

/// For the body of a 403 in reply to `url`.
pub(super) fn for_refusal(url: &Url, body: &Value) -> Option<String> {
    let error = &body["error"];
    let detail = |key: &str| entries(&error["details"]).find_map(|it| it["metadata"][key].as_str());
    let in_path = url.path().split(['/', ':']).skip_while(|part| *part != "projects").nth(1);
    let project = in_path.and_then(word).filter(|project| *project != "-").unwrap_or("PROJECT");

    if entries(&error["details"]).any(|detail| detail["reason"] == "SERVICE_DISABLED") {
        let service = detail("service").and_then(word)?;
        let consumer = detail("consumer").and_then(|it| word(it.strip_prefix("projects/")?));
        let project = consumer.unwrap_or(project);
        return Some(format!("run `gcloud services enable {service} --project {project}`"));
    }
    let quoted = text(&error["message"]).split(['\'', '"', ' ']);
    // Resource Manager does not say which permission it missed.
    let implied =
        url.path().ends_with("IamPolicy").then_some("resourcemanager.projects.setIamPolicy");
    let mut candidates =
        detail("permission").into_iter().chain(quoted).chain(implied).filter_map(word);
    let (permission, role) = candidates.find_map(|permission| {
        let known = ROLES.iter().find(|(family, _)| permission.starts_with(family));
        known.filter(|_| !permission.ends_with(".com")).map(|(_, role)| (permission, role))
    })?;
    Some(format!(
        "to grant {permission}, run `gcloud projects add-iam-policy-binding {project} \
         --role roles/{role} --member user:EMAIL` (or serviceAccount:EMAIL)"
    ))
}

/// Only what is safe to paste into a shell.
fn word(text: &str) -> Option<&str> {
    Some(text).filter(|text| text.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c)))
}
