//! Disks, and the images that they start from.

use serde_json::{Value, json};

use super::{catalog, paths, projects::charge, store::Resource};
use crate::gce::{
    Gce,
    error::{Error, Result, require},
    json::{fill, fingerprint, number, set, take, text},
};

const RESIZE_SECONDS: f64 = 5.0;

pub fn image(_: &mut Gce, _: &str, resource: &mut Resource) -> Result<()> {
    fill(&mut resource.body, json!({"status": "READY", "diskSizeGb": "10", "sourceType": "RAW"}));
    Ok(())
}

/// Google keeps only the hash of a key that the customer supplies.
pub fn hide_key(disk: &mut Value) {
    let Some(key) = disk.get_mut("diskEncryptionKey") else { return };
    for field in ["rawKey", "rsaEncryptedKey"] {
        if let Value::String(secret) = take(key, field) {
            set(key, "sha256", fingerprint(secret));
        }
    }
}

pub fn disk(gce: &mut Gce, path: &str, resource: &mut Resource) -> Result<()> {
    let body = &mut resource.body;
    let standard = format!("{}/diskTypes/pd-standard", paths::scope(path));
    fill(body, json!({"type": standard, "status": "READY", "physicalBlockSizeBytes": "4096"}));
    let kind = paths::resolve(path, "type", &body["type"])?;
    let is_known = paths::scope(&kind) == paths::scope(path) && catalog::get(&kind).is_ok();
    require(is_known, body, "type", "The referenced diskType resource cannot be found.")?;
    set(body, "type", paths::link(&kind));
    let kind = paths::name(&kind);

    let mut least = 1;
    if body["sourceImage"].is_string() && body["sourceImageId"].is_null() {
        let image = gce.source_image(path, &body["sourceImage"])?;
        least = number(&image["diskSizeGb"]).unwrap_or(least);
        set(body, "sourceImage", image["selfLink"].clone());
        set(body, "sourceImageId", image["id"].clone());
        set(body, "architecture", image["architecture"].clone());
        fill(body, json!({"sizeGb": least}));
    }
    let size = number(&body["sizeGb"]).unwrap_or(500);
    let why = format!("Disk size must be between {least} and 65536 GB.");
    require((least..=65_536).contains(&size), body, "sizeGb", &why)?;
    set(body, "sizeGb", size.to_string());
    let is_hyperdisk = kind.starts_with("hyperdisk");
    for (field, allowed) in [
        ("provisionedIops", is_hyperdisk || kind == "pd-extreme"),
        ("provisionedThroughput", is_hyperdisk),
    ] {
        let amount = number(&body[field]);
        require(allowed || amount.is_none(), body, field, "This disk type does not support it.")?;
        set(body, field, amount.map(|amount| amount.to_string()));
    }
    hide_key(body);
    match kind {
        "pd-standard" => resource.charges.push(charge(path, "DISKS_TOTAL_GB", size)),
        "pd-balanced" | "pd-ssd" => resource.charges.push(charge(path, "SSD_TOTAL_GB", size)),
        _ => {}
    }
    Ok(())
}

impl Gce {
    fn find_image(&self, project: &str, name: &str, is_family: bool) -> Option<Value> {
        let folder = format!("projects/{project}/global/images/");
        if !is_family {
            let made = self.store.find(&format!("{folder}{name}")).map(|it| it.body.clone());
            return made.or_else(|| catalog::image(project, name));
        }
        let made = self.store.under("images", &folder).map(|(_, image)| image);
        let made = made.filter(|image| image.body["family"] == name);
        let newest = made.max_by(|a, b| a.created.total_cmp(&b.created));
        newest.map(|image| image.body.clone()).or_else(|| catalog::family_image(project, name))
    }

    pub(super) fn source_image(&self, from: &str, url: &Value) -> Result {
        let path = paths::resolve(from, "sourceImage", url)?;
        let is_family = paths::collection(&path) == "family";
        let why = "The referenced image resource cannot be found.";
        self.find_image(paths::project(&path), paths::name(&path), is_family)
            .ok_or_else(|| Error::invalid("resource.sourceImage", url, why))
    }

    pub(super) fn read_image(&self, scope: &str, rest: &[&str]) -> Result {
        let project = paths::project(scope);
        let found = match rest {
            ["images", name] => self.find_image(project, name, false),
            ["images", "family", name] => self.find_image(project, name, true),
            ["imageFamilyViews", name] => {
                self.find_image(project, name, true).map(|image| json!({"image": image}))
            }
            _ => return Err(Error::unknown_call()),
        };
        found.ok_or_else(|| Error::not_found(&format!("{scope}/{}", rest.join("/"))))
    }

    pub(super) fn resize_disk(&mut self, path: &str, sent: &Value) -> Result<f64> {
        self.change(path, |body| {
            let why = format!("It must be larger than the disk's {} GB.", text(&body["sizeGb"]));
            require(number(&sent["sizeGb"]) > number(&body["sizeGb"]), sent, "sizeGb", &why)?;
            set(body, "sizeGb", sent["sizeGb"].clone());
            Ok(())
        })?;
        Ok(RESIZE_SECONDS)
    }
}
