//! What Google offers: the facts that a plan is checked against before anything is spent.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use cloudup_clouds::{
    Class,
    gce::{Method, Query, Service, entries, relative, text},
    optional,
};
use futures::{future::try_join_all, try_join};
use serde_json::Value;

use super::{
    Name, Project,
    machine::{Accelerator, Machine},
    pool_member::TARGET_POOLS,
    resource::{Lists, in_known_region, last, number, optional_text},
};

/// What the manifests name.
#[derive(Clone, Debug, Default)]
pub struct Questions {
    pub regions: BTreeSet<String>,
    pub machine_types: BTreeSet<String>,
    pub images: BTreeSet<String>,
    /// Each as `region/name`.
    pub target_pools: BTreeSet<String>,
    pub accounts: BTreeSet<String>,
    /// Environment variables that should hold customer-supplied keys.
    pub key_variables: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Quota {
    pub limit: f64,
    pub usage: f64,
}

#[derive(Debug, Default)]
pub struct Region {
    pub zones: BTreeSet<String>,
    pub quotas: BTreeMap<String, Quota>,
}

#[derive(Debug, Default)]
pub struct MachineType {
    pub zones: BTreeSet<String>,
    pub vcpus: u32,
    pub gpus: Vec<Accelerator>,
}

#[derive(Debug, Default)]
pub struct Image {
    /// The image itself, also when it was asked for by family.
    pub path: String,
    pub size_gb: u32,
    pub architecture: Option<String>,
}

/// Whatever was asked for and is not here does not exist.
#[derive(Debug, Default)]
pub struct Catalog {
    pub regions: BTreeMap<String, Region>,
    pub machine_types: BTreeMap<String, MachineType>,
    pub images: BTreeMap<String, Image>,
    pub target_pools: BTreeSet<String>,
    pub accounts: BTreeSet<String>,
    pub key_variables: BTreeSet<String>,
    pub default_account: Option<String>,
    pub project_quotas: BTreeMap<String, Quota>,
}

impl Catalog {
    pub async fn read(project: &Project, questions: &Questions) -> Result<Self> {
        let own = format!("projects/{}", project.id);
        let region = |region: &str| format!("{own}/regions/{region}");
        let pool = |pool: &str| Name::parse(pool).path(&project.id, TARGET_POOLS);
        let image_fields = "selfLink,diskSizeGb,architecture";
        let (about, regions, images, pools, machine_types, accounts) = try_join!(
            get(project, &own, "defaultServiceAccount,quotas"),
            existing(project, &questions.regions, region, "zones,quotas"),
            existing(project, &questions.images, str::to_owned, image_fields),
            existing(project, &questions.target_pools, pool, "name"),
            machine_types(project, &questions.machine_types),
            accounts(project, &questions.accounts),
        )?;
        let about = about.with_context(|| format!("there is no project {}", project.id))?;
        let region = |item: &Value| Region {
            zones: entries(&item["zones"]).map(|zone| last(zone).to_owned()).collect(),
            quotas: quotas(item),
        };
        let image = |item: &Value| Image {
            path: relative(text(&item["selfLink"])).to_owned(),
            size_gb: number(&item["diskSizeGb"]).unwrap_or_default(),
            architecture: optional_text(&item["architecture"]),
        };
        let images = images
            .into_iter()
            .flat_map(|(name, item)| [(name, image(&item)), (image(&item).path, image(&item))]);
        let is_set = |name: &&String| project.environment.get(name).is_some();
        Ok(Self {
            regions: regions.into_iter().map(|(name, item)| (name, region(&item))).collect(),
            machine_types,
            images: images.collect(),
            target_pools: pools.into_keys().collect(),
            accounts,
            key_variables: questions.key_variables.iter().filter(is_set).cloned().collect(),
            default_account: optional_text(&about["defaultServiceAccount"]),
            project_quotas: quotas(&about),
        })
    }

    /// The image that a path or a family means today.
    pub fn image<'a>(&'a self, path: &'a str) -> &'a str {
        self.images.get(path).map_or(path, |image| &image.path)
    }

    /// Custom types and those that the manifests no longer name are judged by their name:
    /// `n2-standard-8` and `n2-custom-8-16384` have eight, and `e2-small` shows two.
    pub fn vcpus(&self, machine_type: &str) -> u32 {
        let named = || {
            let size = machine_type.split('-').skip(1).find_map(|part| part.parse().ok());
            size.filter(|size| *size < 1024).unwrap_or(2)
        };
        self.machine_types.get(machine_type).map_or_else(named, |known| known.vcpus)
    }

    /// The GPUs that a machine asks for, or else those that its type brings.
    pub fn gpus<'a>(&'a self, machine: &'a Machine) -> &'a [Accelerator] {
        match (&machine.options.guest_accelerators, self.machine_types.get(&machine.machine_type)) {
            (asked, Some(known)) if asked.is_empty() => &known.gpus,
            (asked, _) => asked,
        }
    }
}

async fn get(project: &Project, path: &str, fields: &str) -> Result<Option<Value>> {
    let request = project.client.request(Service::Compute, Method::GET, path);
    let reply = project.client.send(&request.query("fields", fields)).await;
    Ok(optional(in_known_region(reply))?.flatten())
}

async fn existing(
    project: &Project,
    names: &BTreeSet<String>,
    path: impl Fn(&str) -> String,
    fields: &str,
) -> Result<BTreeMap<String, Value>> {
    let paths: Vec<String> = names.iter().map(|name| path(name)).collect();
    let items = try_join_all(paths.iter().map(|path| get(project, path, fields))).await?;
    Ok(names.iter().zip(items).filter_map(|(name, item)| Some((name.clone(), item?))).collect())
}

async fn machine_types(
    project: &Project,
    names: &BTreeSet<String>,
) -> Result<BTreeMap<String, MachineType>> {
    let is_name = |name: &&String| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    let names: Vec<&str> = names.iter().filter(is_name).map(String::as_str).collect();
    let mut types = BTreeMap::<String, MachineType>::new();
    if names.is_empty() {
        return Ok(types);
    }
    let filter = format!("name eq '({})'", names.join("|"));
    let query = Query { filter: &filter, fields: "name,zone,guestCpus,accelerators" };
    for item in project.list("machineTypes", Lists::Aggregated, query).await? {
        let gpu = |gpu: &Value| Accelerator {
            accelerator_type: text(&gpu["guestAcceleratorType"]).to_owned(),
            accelerator_count: number(&gpu["guestAcceleratorCount"]).unwrap_or_default(),
        };
        let known = types.entry(text(&item["name"]).to_owned()).or_default();
        known.zones.insert(last(&item["zone"]).to_owned());
        known.vcpus = number(&item["guestCpus"]).unwrap_or_default();
        known.gpus = entries(&item["accelerators"]).map(gpu).collect();
    }
    Ok(types)
}

/// Using an account does not take the right to read it, so only a clear "not found" counts.
async fn accounts(project: &Project, emails: &BTreeSet<String>) -> Result<BTreeSet<String>> {
    let check = |email: &String| {
        let email = email.clone();
        async move {
            let home = email.split_once('@').and_then(|(_, domain)| {
                domain.strip_suffix(".iam.gserviceaccount.com").filter(|it| !it.contains('.'))
            });
            let path = format!("projects/{}/serviceAccounts/{email}", home.unwrap_or("-"));
            match project.client.get(Service::Iam, &path).await {
                Err(error) if error.class == Class::NotFound => Ok(None),
                Err(error) if error.class != Class::Denied && error.status != Some(403) => {
                    Err(error)
                }
                _ => Ok(Some(email)),
            }
        }
    };
    Ok(try_join_all(emails.iter().map(check)).await?.into_iter().flatten().collect())
}

fn quotas(item: &Value) -> BTreeMap<String, Quota> {
    let quota = |it: &Value| {
        let [limit, usage] = ["limit", "usage"].map(|key| it[key].as_f64().unwrap_or_default());
        (text(&it["metric"]).to_owned(), Quota { limit, usage })
    };
    entries(&item["quotas"]).map(quota).collect()
}
