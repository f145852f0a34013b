//! A project's places and quotas, and what it holds before cloudup comes.

use serde_json::{Value, json};

use super::{catalog, lists::PAGE, paths};
use crate::{
    Fault, Request,
    gce::{
        Gce,
        error::{Error, Result},
        filter::Filter,
        json::{prune, set},
        project_number,
    },
};

const REGIONAL_QUOTAS: [&str; 9] = [
    "CPUS",
    "DISKS_TOTAL_GB",
    "INSTANCES",
    "INSTANCE_GROUP_MANAGERS",
    "IN_USE_ADDRESSES",
    "N2D_CPUS",
    "N2_CPUS",
    "SSD_TOTAL_GB",
    "STATIC_ADDRESSES",
];
const GLOBAL_QUOTAS: [&str; 5] =
    ["CPUS_ALL_REGIONS", "FIREWALLS", "INSTANCE_TEMPLATES", "NETWORKS", "SUBNETWORKS"];
const AMPLE: i64 = 10_000_000;
const MOST_FOREIGN: i64 = 100_000;

pub fn charge(path: &str, metric: &str, amount: i64) -> (String, i64) {
    let region = if GLOBAL_QUOTAS.contains(&metric) { "" } else { paths::region(path) };
    (format!("{}/{region}/{metric}", paths::project(path)), amount)
}

pub fn default_account(project: &str) -> String {
    format!("{}-compute@developer.gserviceaccount.com", project_number(project))
}

impl Gce {
    pub(super) fn open_project(&mut self, project: &str) -> Result<()> {
        if !self.store.projects.insert(project.to_owned()) {
            return Ok(());
        }
        let path = format!("projects/{project}/global/networks/default");
        let mut network = self.draft(&path, json!({"autoCreateSubnetworks": true}))?;
        (network.given, network.created) = (true, 0.0);
        self.store.put(&path, network);
        self.add_automatic_subnets(&path)?;
        self.refresh();
        Ok(())
    }

    fn limit(&self, metric: &str) -> i64 {
        self.settings.quotas.get(metric).copied().unwrap_or(AMPLE)
    }

    pub(super) fn check_quotas(&self, charges: &[(String, i64)]) -> Result<()> {
        for (quota, amount) in charges {
            let (metric, limit) = (paths::name(quota), self.limit(paths::name(quota)));
            let is_struck = self.fault == Some(Fault::Quota) && metric.ends_with("CPUS");
            if is_struck || self.store.usage(quota) + amount > limit {
                let place = match paths::collection(quota) {
                    "" => "globally".to_owned(),
                    region => format!("in region {region}"),
                };
                let message = format!("Quota '{metric}' exceeded.  Limit: {limit}.0 {place}.");
                return Err(Error::new(403, "quotaExceeded", message).late());
            }
        }
        Ok(())
    }

    fn quotas(&self, project: &str, region: &str, metrics: &[&str]) -> Value {
        let quota = |metric: &&str| {
            let usage = self.store.usage(&format!("{project}/{region}/{metric}"));
            json!({"metric": metric, "limit": self.limit(metric) as f64, "usage": usage as f64})
        };
        metrics.iter().map(quota).collect()
    }

    fn describe_place(&self, project: &str, scope: &str) -> Value {
        let link = |scope: &str| paths::link(&format!("projects/{project}/{scope}"));
        let name = paths::name(scope);
        let mut body =
            json!({"name": name, "description": name, "status": "UP", "selfLink": link(scope)});
        if scope.starts_with("zones/") {
            let region = name.rsplit_once('-').unwrap_or_default().0;
            set(&mut body, "kind", "compute#zone");
            set(&mut body, "region", link(&format!("regions/{region}")));
        } else {
            let zones = catalog::zones(name).map(|zone| link(&format!("zones/{zone}")));
            set(&mut body, "kind", "compute#region");
            set(&mut body, "zones", zones.collect::<Value>());
            set(&mut body, "quotas", self.quotas(project, name, &REGIONAL_QUOTAS));
        }
        body
    }

    pub(super) fn read_project(&self, request: &Request, project: &str, rest: &[&str]) -> Result {
        match rest {
            [] => Ok(json!({"kind": "compute#project", "name": project,
                "id": project_number(project), "defaultNetworkTier": "PREMIUM",
                "selfLink": paths::link(&format!("projects/{project}")),
                "commonInstanceMetadata": {"kind": "compute#metadata"},
                "defaultServiceAccount": default_account(project),
                "quotas": self.quotas(project, "", &GLOBAL_QUOTAS)})),
            [level @ ("regions" | "zones")] => {
                let filter = Filter::parse(request.parameter("filter").unwrap_or_default())?;
                let places = catalog::scopes(level).into_iter();
                let places = places.map(|it| (it.clone(), self.describe_place(project, &it)));
                let (page, token) =
                    self.page(request, PAGE, places.filter(|(_, body)| filter.accepts(body)))?;
                let items: Vec<_> = page.into_iter().map(|(_, body)| body).collect();
                let kind = format!("compute#{}List", level.trim_end_matches('s'));
                let mut body = json!({"kind": kind, "items": items, "nextPageToken": token});
                prune(&mut body);
                Ok(body)
            }
            [level @ ("regions" | "zones"), name] if catalog::has_place(level, name) => {
                Ok(self.describe_place(project, &format!("{level}/{name}")))
            }
            _ => Err(Error::not_found(&format!("projects/{project}/{}", rest.join("/")))),
        }
    }

    /// Fills a project with other people's machines, disks, templates, rules and addresses.
    pub(in crate::gce) fn add_foreign(&mut self, project: &str, count: i64) -> Result<()> {
        self.open_project(project)?;
        let image = "projects/debian-cloud/global/images/family/debian-12";
        let machine = json!({"machineType": "e2-small", "networkInterfaces": [{}],
            "disks": [{"boot": true, "autoDelete": true, "initializeParams": {"sourceImage": image}}]});
        let regions = ["us-test1", "us-central1", "europe-west4"].iter().cycle();
        for (round, region) in (0..count.min(MOST_FOREIGN) / 5).zip(regions) {
            let mut instance = machine.clone();
            set(&mut instance, "machineType", format!("zones/{region}-a/machineTypes/e2-small"));
            let name = format!("other-{round}-{:x}", self.new_id() % 0x10000);
            let rule = json!({"allowed": [{"IPProtocol": "tcp"}], "sourceTags": [name]});
            for (folder, body) in [
                (format!("zones/{region}-a/instances"), instance),
                (format!("regions/{region}/addresses"), json!({})),
                ("global/instanceTemplates".to_owned(), json!({"properties": machine})),
                ("global/firewalls".to_owned(), rule),
            ] {
                let path = format!("projects/{project}/{folder}/{name}");
                self.insert(&path, body)?;
                self.become_ready(&path);
            }
        }
        Ok(())
    }
}
