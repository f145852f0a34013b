//! What stops a request before it is read: a disabled API, a missing permission, a rate quota.

use std::collections::HashMap;

use super::{
    Gce,
    error::{Error, Result},
    project_number, split_verb,
};
use crate::{Emulator, Request};

/// For each project and group of methods, when its minute ends and how many requests it has had.
#[derive(Default)]
pub struct Minutes(HashMap<(String, &'static str), (f64, u32)>);

struct Call<'a> {
    service: &'static str,
    project: &'a str,
    collection: &'a str,
    verb: &'a str,
}

impl<'a> Call<'a> {
    fn of(request: &'a Request) -> Option<Self> {
        let parts = request.parts();
        let (service, project, rest) = match parts.as_slice() {
            ["compute", _, _, project, "global" | "aggregated", rest @ ..]
            | ["compute", _, _, project, "regions" | "zones", _, rest @ ..]
            | ["compute", _, _, project, rest @ ..] => ("compute", project, rest),
            ["dns", _, _, project, rest @ ..] => ("dns", project, rest),
            [_, _, project, rest @ ..] if rest.first() == Some(&"secrets") => {
                ("secretmanager", project, rest)
            }
            [_, _, project] => ("cloudresourcemanager", project, [].as_slice()),
            [_, _, project, rest @ ..] => ("iam", project, rest),
            _ => return None,
        };
        let verb = match (request.method.as_str(), rest, split_verb(parts.last()?).1) {
            (_, _, verb) if !verb.is_empty() => verb,
            ("GET", [_] | [_, _, _], _) => "list",
            ("GET", ..) => "get",
            ("POST", [_], _) => "create",
            ("POST", [.., verb], _) => verb,
            ("DELETE", ..) => "delete",
            _ => "update",
        };
        let collection = rest.first().copied().unwrap_or("projects");
        Some(Self { service, project: split_verb(project).0, collection, verb })
    }
}

impl Gce {
    pub(super) fn admit(&mut self, request: &Request) -> Result<()> {
        let Some(Call { service, project, collection, verb }) = Call::of(request) else {
            return Ok(());
        };
        let (host, number) = (format!("{service}.googleapis.com"), project_number(project));
        if self.settings.disabled_services.contains(&host) {
            let message = format!(
                "{host} has not been used in project {number} before or it is disabled. Enable it \
                 by visiting https://console.developers.google.com/apis/api/{host}/overview\
                 ?project={number} then retry."
            );
            return Err(Error::new(403, "accessNotConfigured", message));
        }
        let permission = format!("{}.{collection}.{verb}", service.trim_start_matches("cloud"));
        if self.settings.denied.contains(&permission) {
            let message = match service {
                "compute" => format!("Required '{permission}' permission for 'projects/{project}'"),
                "cloudresourcemanager" => "The caller does not have permission".to_owned(),
                _ => format!("Permission '{permission}' denied on resource (or it may not exist)."),
            };
            return Err(Error::new(403, "forbidden", message));
        }

        let Some(limit) = self.settings.requests_per_minute else { return Ok(()) };
        let group = match verb {
            _ if collection == "operations" => "Operation read requests",
            _ if Self::is_write(request) => "Write requests",
            "list" => "List requests",
            _ => "Read requests",
        };
        // The whole allowance returns at once, not gradually.
        let (ends, used) = self.minutes.0.entry((format!("{host}/{project}"), group)).or_default();
        if self.clock.now >= *ends {
            (*ends, *used) = (self.clock.after(60.0), 0);
        }
        *used += u32::from(!request.is_repeat);
        if *used <= limit || request.is_repeat {
            return Ok(());
        }
        let message = format!(
            "Quota exceeded for quota metric '{group}' and limit '{group} per minute' of service \
             '{host}' for consumer 'project_number:{number}'."
        );
        Err(Error::new(if service == "compute" { 403 } else { 429 }, "rateLimitExceeded", message))
    }
}
