//! What stops a request before it is read: a disabled API, a missing permission, a rate quota.

use std::collections::HashMap;

use super::{
    Gce,
    error::{Error, Result},
    project_number, split_verb,
};
use crate::{Emulator, Request};

/// For each project, region and group of methods: the latest minute, and its count of requests.
#[derive(Default)]
pub struct Minutes(HashMap<(String, &'static str), (u64, u32)>);

struct Call<'a> {
    service: &'static str,
    project: &'a str,
    /// A zone's requests count in its region, and global ones in none.
    region: Option<&'a str>,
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
        let region = match parts.as_slice() {
            ["compute", _, _, _, "regions", region, ..] => Some(*region),
            ["compute", _, _, _, "zones", zone, ..] => zone.rsplit_once('-').map(|(it, _)| it),
            _ => None,
        };
        Some(Self { service, project: split_verb(project).0, region, collection, verb })
    }
}

impl Gce {
    pub(super) fn admit(&mut self, request: &Request) -> Result<()> {
        let Some(Call { service, project, region, collection, verb }) = Call::of(request) else {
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
        // The whole allowance returns on the minute, however late in the last one it was spent.
        let minute = (self.clock.now / (60.0 * self.clock.scale).max(1e-6)) as u64;
        let quota = format!("{host}/{project}/{}", region.unwrap_or("global"));
        let (latest, used) = self.minutes.0.entry((quota, group)).or_default();
        if minute != *latest {
            (*latest, *used) = (minute, 0);
        }
        *used += u32::from(!request.is_repeat);
        if *used <= limit || request.is_repeat {
            return Ok(());
        }
        let per = if region.is_some() { "per minute per region" } else { "per minute" };
        let message = format!(
            "Quota exceeded for quota metric '{group}' and limit '{group} {per}' of service \
             '{host}' for consumer 'project_number:{number}'."
        );
        Err(Error::new(if service == "compute" { 403 } else { 429 }, "rateLimitExceeded", message))
    }
}
