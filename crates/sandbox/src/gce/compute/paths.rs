//! Names and links. A path is `projects/P/SCOPE/COLLECTION/NAME`, and a link is its URL.

use serde_json::Value;

use crate::gce::error::{Error, Result, require};

const HOST: &str = "https://www.googleapis.com/compute/v1/";
const NAME_RULE: &str = "Must be a match of regex '(?:[a-z](?:[-a-z0-9]{0,61}[a-z0-9])?)'";

pub fn link(path: &str) -> String {
    format!("{HOST}{path}")
}

pub fn path(link: &Value) -> &str {
    let link = link.as_str().unwrap_or_default();
    link.find("projects/").and_then(|start| link.get(start..)).unwrap_or(link)
}

pub fn name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

pub fn collection(path: &str) -> &str {
    path.rsplit('/').nth(1).unwrap_or_default()
}

pub fn project(path: &str) -> &str {
    path.split('/').nth(1).unwrap_or_default()
}

/// Such as `projects/P/zones/Z`.
pub fn scope(path: &str) -> &str {
    path.rsplitn(3, '/').nth(2).unwrap_or_default()
}

/// `global`, `regions` or `zones`.
pub fn level(path: &str) -> &str {
    path.split('/').nth(2).unwrap_or_default()
}

/// Empty for a global resource.
pub fn region(path: &str) -> &str {
    let place = path.split('/').nth(3).unwrap_or_default();
    match level(path) {
        "regions" => place,
        "zones" => place.rsplit_once('-').unwrap_or_default().0,
        _ => "",
    }
}

/// The path that a whole or partial URL in a resource's body stands for. A bare name is no URL.
pub fn resolve(from: &str, field: &str, url: &Value) -> Result<String> {
    let written = path(url);
    let full = match written.starts_with("projects/") {
        true => written.to_owned(),
        false => format!("projects/{}/{}", project(from), written.trim_start_matches('/')),
    };
    match full.split('/').collect::<Vec<_>>().as_slice() {
        [_, _, "global", _, _] | [_, _, "regions" | "zones", _, _, _] => Ok(full),
        [_, _, "global", "images", "family", _] => Ok(full),
        _ => Err(Error::invalid(&format!("resource.{field}"), url, "The URL is malformed.")),
    }
}

pub fn is_name(name: &str) -> bool {
    name.len() <= 63
        && name.starts_with(|first: char| first.is_ascii_lowercase())
        && !name.ends_with('-')
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}

pub fn check_name(field: &str, name: &Value) -> Result<()> {
    match name.as_str().is_some_and(is_name) {
        true => Ok(()),
        false => Err(Error::invalid(&format!("resource.{field}"), name, NAME_RULE)),
    }
}

pub fn check_labels(body: &Value) -> Result<()> {
    let Some(labels) = body["labels"].as_object() else { return Ok(()) };
    require(labels.len() <= 64, body, "labels", "At most 64 labels are allowed.")?;
    let fits = |text: &str| {
        let is_allowed =
            |it: char| (it.is_alphanumeric() && !it.is_uppercase()) || "-_".contains(it);
        text.chars().count() <= 63 && text.chars().all(is_allowed)
    };
    for (key, value) in labels {
        if !(key.starts_with(char::is_alphabetic) && fits(key) && value.as_str().is_some_and(fits))
        {
            let why = format!("Label '{key}' violates format constraints.");
            return Err(Error::invalid("resource.labels", value, &why));
        }
    }
    Ok(())
}
