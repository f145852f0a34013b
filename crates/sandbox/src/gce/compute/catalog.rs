//! What Google offers: places, machine types, disk types, GPUs and public images.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::paths;
use crate::gce::{
    error::{Error, Result},
    filter::Filter,
    json::{merge, set},
};

/// With the letters of their zones. kops's test manifests use `us-test1`.
pub const REGIONS: &[(&str, &str)] = &[
    ("asia-east1", "abc"),
    ("asia-northeast1", "abc"),
    ("asia-south1", "abc"),
    ("asia-southeast1", "abc"),
    ("australia-southeast1", "abc"),
    ("europe-north1", "abc"),
    ("europe-west1", "bcd"),
    ("europe-west2", "abc"),
    ("europe-west3", "abc"),
    ("europe-west4", "abc"),
    ("southamerica-east1", "abc"),
    ("us-central1", "abcf"),
    ("us-east1", "bcd"),
    ("us-east4", "abc"),
    ("us-test1", "abc"),
    ("us-west1", "abc"),
    ("us-west2", "abc"),
];
const SERIES: &str = "c2 c2d c3 c3d c4 c4a c4d e2 n1 n2 n2d n4 t2a t2d";
const SIZES: [i64; 14] = [1, 2, 4, 8, 16, 22, 30, 32, 44, 48, 60, 64, 96, 128];
/// Name, vCPUs, MiB, and the GPUs that come with it.
const SPECIAL: &[(&str, i64, i64, &str, i64)] = &[
    ("e2-micro", 2, 1024, "", 0),
    ("e2-small", 2, 2048, "", 0),
    ("e2-medium", 2, 4096, "", 0),
    ("f1-micro", 1, 614, "", 0),
    ("g1-small", 1, 1740, "", 0),
    ("a2-highgpu-1g", 12, 87_040, "nvidia-tesla-a100", 1),
    ("a2-highgpu-2g", 24, 174_080, "nvidia-tesla-a100", 2),
    ("a3-highgpu-8g", 208, 1_916_928, "nvidia-h100-80gb", 8),
    ("g2-standard-4", 4, 16_384, "nvidia-l4", 1),
    ("g2-standard-8", 8, 32_768, "nvidia-l4", 1),
    ("g2-standard-24", 24, 98_304, "nvidia-l4", 2),
];
const DISK_TYPES: &str = "hyperdisk-balanced hyperdisk-extreme hyperdisk-throughput local-ssd \
                          pd-balanced pd-extreme pd-ssd pd-standard";
const GPUS: &str = "nvidia-h100-80gb nvidia-l4 nvidia-tesla-a100 nvidia-tesla-p100 \
                    nvidia-tesla-p4 nvidia-tesla-t4 nvidia-tesla-v100";
/// Project, family, and the names of its images up to the date.
const FAMILIES: &[(&str, &str, &str)] = &[
    ("cos-cloud", "cos-stable", "cos-stable-121"),
    ("debian-cloud", "debian-11", "debian-11-bullseye"),
    ("debian-cloud", "debian-12", "debian-12-bookworm"),
    ("debian-cloud", "debian-12-arm64", "debian-12-bookworm-arm64"),
    ("debian-cloud", "debian-13", "debian-13-trixie"),
    ("debian-cloud", "debian-13-arm64", "debian-13-trixie-arm64"),
    ("rocky-linux-cloud", "rocky-linux-9", "rocky-linux-9"),
    ("ubuntu-os-cloud", "ubuntu-2204-lts", "ubuntu-2204-jammy"),
    ("ubuntu-os-cloud", "ubuntu-2204-lts-arm64", "ubuntu-2204-jammy-arm64"),
    ("ubuntu-os-cloud", "ubuntu-2404-lts-amd64", "ubuntu-2404-noble-amd64"),
    ("ubuntu-os-cloud", "ubuntu-2404-lts-arm64", "ubuntu-2404-noble-arm64"),
    ("ubuntu-os-cloud", "ubuntu-2604-lts-amd64", "ubuntu-2604-resolute-amd64"),
    ("ubuntu-os-cloud", "ubuntu-2604-lts-arm64", "ubuntu-2604-resolute-arm64"),
];
const NEWEST: &str = "20260615";

pub fn zones(region: &str) -> impl Iterator<Item = String> {
    let found = REGIONS.iter().filter(move |(name, _)| *name == region);
    found.flat_map(|(name, letters)| letters.chars().map(move |letter| format!("{name}-{letter}")))
}

pub fn scopes(level: &str) -> Vec<String> {
    let regions = REGIONS.iter().map(|(name, _)| *name);
    match level {
        "regions" => regions.map(|name| format!("regions/{name}")).collect(),
        "zones" => regions.flat_map(zones).map(|name| format!("zones/{name}")).collect(),
        _ => vec!["global".to_owned()],
    }
}

pub fn has_place(level: &str, name: &str) -> bool {
    match level {
        "regions" => zones(name).next().is_some(),
        _ => zones(name.rsplit_once('-').unwrap_or_default().0).any(|zone| zone == name),
    }
}

pub fn machine_type(name: &str) -> Option<Value> {
    let mut body = json!({"kind": "compute#machineType", "name": name});
    let (cpus, memory) = match name.split('-').collect::<Vec<_>>().as_slice() {
        ["custom", cpus, memory]
        | [_, "custom", cpus, memory]
        | [_, "custom", cpus, memory, "ext"] => {
            let memory = memory.parse::<u32>().ok().filter(|memory| memory % 256 == 0)?;
            (cpus.parse::<u8>().ok()?.into(), memory.into())
        }
        [series, class, cpus] if SERIES.split(' ').any(|known| known == *series) => {
            let cpus = cpus.parse().ok().filter(|cpus| SIZES.contains(cpus))?;
            let each = match (*series, *class) {
                ("n1" | "c4", "standard") => 3840,
                (_, "standard") => 4096,
                (_, "highmem") => 8192,
                (_, "highcpu") => 1024,
                _ => return None,
            };
            (cpus, cpus * each)
        }
        _ => {
            let (_, cpus, memory, gpu, count) =
                SPECIAL.iter().find(|(known, ..)| *known == name)?;
            let gpus = json!([{"guestAcceleratorType": gpu, "guestAcceleratorCount": count}]);
            set(&mut body, "accelerators", (*count > 0).then_some(gpus));
            (*cpus, *memory)
        }
    };
    let is_arm = name.starts_with("t2a-") || name.starts_with("c4a-");
    let size = json!({"guestCpus": cpus, "memoryMb": memory,
        "isSharedCpu": name.matches('-').count() == 1,
        "architecture": if is_arm { "ARM64" } else { "X86_64" }});
    merge(&mut body, size);
    Some(body)
}

pub fn offered(collection: &str, name: &str) -> Option<Value> {
    let among = |names: &str, kind| {
        names.split(' ').any(|known| known == name).then(|| json!({"kind": kind, "name": name}))
    };
    match collection {
        "machineTypes" => machine_type(name),
        "diskTypes" => among(DISK_TYPES, "compute#diskType"),
        "acceleratorTypes" => among(GPUS, "compute#acceleratorType"),
        _ => None,
    }
}

fn placed(mut body: Value, path: &str) -> Value {
    set(&mut body, "zone", paths::name(paths::scope(path)));
    set(&mut body, "selfLink", paths::link(path));
    body
}

pub fn get(path: &str) -> Result {
    let found = offered(paths::collection(path), paths::name(path));
    found.map(|body| placed(body, path)).ok_or_else(|| Error::not_found(path))
}

/// The entries whose paths start with `prefix`. The filter is a hint that saves building thousands.
pub fn list(collection: &str, prefix: &str, filter: &Filter) -> Option<BTreeMap<String, Value>> {
    let project = paths::project(prefix);
    let names: Vec<String> = match collection {
        "images" => {
            let ours = FAMILIES.iter().filter(|(owner, ..)| *owner == project);
            let newest = ours.filter_map(|(_, family, _)| family_image(project, family));
            return Some(newest.map(|it| (paths::path(&it["selfLink"]).to_owned(), it)).collect());
        }
        "machineTypes" => {
            let classes = SERIES.split(' ').flat_map(|series| {
                ["standard", "highmem", "highcpu"].map(|class| format!("{series}-{class}"))
            });
            let sized = classes.flat_map(|class| SIZES.map(|cpus| format!("{class}-{cpus}")));
            sized.chain(SPECIAL.iter().map(|(name, ..)| (*name).to_owned())).collect()
        }
        "diskTypes" => DISK_TYPES.split(' ').map(str::to_owned).collect(),
        "acceleratorTypes" => GPUS.split(' ').map(str::to_owned).collect(),
        _ => return None,
    };
    let folders =
        scopes("zones").into_iter().map(|it| format!("projects/{project}/{it}/{collection}/"));
    let folders: Vec<_> = folders.filter(|folder| folder.starts_with(prefix)).collect();
    let mut found = BTreeMap::new();
    for name in names.iter().filter(|name| filter.allows_name(name)) {
        let body = offered(collection, name)?;
        let paths = folders.iter().map(|folder| format!("{folder}{name}"));
        found.extend(paths.map(|path| (path.clone(), placed(body.clone(), &path))));
    }
    Some(found)
}

pub fn family_image(project: &str, family: &str) -> Option<Value> {
    let (.., stem) = FAMILIES.iter().find(|known| (known.0, known.1) == (project, family))?;
    image(project, &format!("{stem}-v{NEWEST}"))
}

/// A public family has an image for every date.
pub fn image(project: &str, name: &str) -> Option<Value> {
    let (stem, date) = name.rsplit_once("-v")?;
    let date = jiff::civil::Date::strptime("%Y%m%d", date.get(..8)?).ok()?;
    let (_, family, _) = FAMILIES.iter().find(|known| (known.0, known.2) == (project, stem))?;
    let features = ["UEFI_COMPATIBLE", "GVNIC", "SEV_CAPABLE", "SEV_SNP_CAPABLE", "TDX_CAPABLE"];
    Some(json!({"kind": "compute#image", "name": name, "family": family, "status": "READY",
        "id": (crate::faults::hash(name) >> 1).to_string(), "diskSizeGb": "10", "sourceType": "RAW",
        "creationTimestamp": format!("{date}T00:00:00.000-08:00"),
        "architecture": if name.contains("arm64") { "ARM64" } else { "X86_64" },
        "guestOsFeatures": features.map(|feature| json!({"type": feature})),
        "selfLink": paths::link(&format!("projects/{project}/global/images/{name}"))}))
}
