//! Changes the labels of a running machine, and those that its disks took from it.

use std::collections::BTreeMap;

use anyhow::Result;
use cloudup_clouds::{Class, class_of, gce::entries};
use cloudup_engine::{Kind, Labels, Step};

use super::{
    Disk, Instance, Project,
    resource::{Target, labels},
};

type Map = BTreeMap<String, String>;

/// The disks go first, so that a run cut short is finished by the next.
pub(super) async fn relabel<T: Kind<Cloud = Project>>(
    step: &Step<'_, T>,
    machine: &str,
    wanted: &Labels,
) -> Result<()> {
    let project = step.cloud;
    let instance = Target::named::<Instance>(project, machine);
    let write = async {
        let item = instance.get().await?;
        let old = labels(&item);
        let new = step.labels(wanted, &old);
        for attached in entries(&item["disks"]).filter(|it| it["source"].is_string()) {
            let name = project.name_at(&attached["source"]);
            let disk = Target::named::<Disk>(project, &name);
            if attached["autoDelete"] == true || is_kept(project, &disk).await? {
                disk.edit_labels(|now| inherited(now.0, &old.0, &new)).await?;
            }
        }
        instance.set_labels(step, wanted).await
    };
    match write.await {
        Err(error) if class_of(&error) == Some(Class::NotFound) => Ok(()),
        result => result,
    }
}

/// A kept disk that the next machine of its name takes over still has the labels of the last.
pub(super) async fn relabel_kept(
    step: &Step<'_, Instance>,
    name: &str,
    wanted: &Map,
) -> Result<()> {
    let disk = Target::named::<Disk>(step.cloud, name);
    if is_kept(step.cloud, &disk).await? {
        disk.set_labels(step, &Labels(wanted.clone())).await?;
    }
    Ok(())
}

/// Whether a machine of ours made this disk to outlive it. A volume of Kubernetes has only the id.
async fn is_kept(project: &Project, disk: &Target<'_>) -> Result<bool> {
    let labels = match disk.get().await {
        Err(error) if class_of(&error) == Some(Class::NotFound) => return Ok(false),
        item => labels(&item?).0,
    };
    Ok(project.identity.labels().iter().all(|(key, value)| labels.get(key) == Some(value)))
}

/// Repeats the machine's change on a disk, except where the disk has a value of its own.
fn inherited(mut disk: Map, old: &Map, new: &Map) -> Map {
    for key in old.keys().chain(new.keys()).filter(|key| old.get(*key) != new.get(*key)) {
        if disk.get(key) == old.get(key) {
            disk.remove(key);
            disk.extend(new.get(key).map(|value| (key.clone(), value.clone())));
        }
    }
    disk
}
