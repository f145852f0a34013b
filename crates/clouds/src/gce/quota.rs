//! Google's rate quotas: one for each project, service, region and group of methods.

use std::time::Duration;

use super::{Method, Service};
use crate::{Limiter, Limiters};

/// Quotas differ between projects and can be raised, so this only stops a flood. The real one is
/// met by being refused.
const REQUESTS_A_MINUTE: usize = 6000;
const READS_BY_POST: [&str; 3] = ["/listInstances", "/listManagedInstances", ":getIamPolicy"];

pub(super) fn limiter(
    limiters: &Limiters,
    service: Service,
    method: &Method,
    path: &str,
) -> Limiter {
    let key = format!("gce {service:?} {}", name(method, path));
    limiters.get(&key, REQUESTS_A_MINUTE, Duration::from_secs(60))
}

fn name(method: &Method, path: &str) -> String {
    let parts: Vec<&str> = path.split('/').collect();
    let project = path.split(['/', ':']).nth(1).unwrap_or_default();
    let place = match parts.get(2..4) {
        Some(["regions", region]) => region,
        Some(["zones", zone]) => zone.rsplit_once('-').map_or(*zone, |(region, _)| region),
        _ => "global",
    };
    let is_read = method == Method::GET
        || (method == Method::POST && READS_BY_POST.iter().any(|verb| path.ends_with(verb)));
    let group = match is_read {
        _ if path.contains("/operations/") => "operations",
        true => "reads",
        false => "writes",
    };
    format!("{project} {place} {group}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn zones_count_with_their_region_and_reads_apart_from_writes() {
        for (method, path, quota) in [
            (Method::POST, "global/instanceTemplates", "global writes"),
            (Method::GET, "aggregated/instances", "global reads"),
            (Method::DELETE, "zones/us-east1-b/disks/a", "us-east1 writes"),
            (Method::PATCH, "regions/us-east1/routers/a", "us-east1 writes"),
            (Method::POST, "zones/us-east1-b/instanceGroups/a/listInstances", "us-east1 reads"),
            (Method::POST, "zones/us-east1-b/operations/a/wait", "us-east1 operations"),
        ] {
            assert_eq!(name(&method, &format!("projects/p/{path}")), format!("p {quota}"));
        }
    }
}
