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

/// The disks go first, so that a run cut short is finished by the next. Disks that outlive the
/// machine may be anyone's, and are left alone.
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
        let own = entries(&item["disks"])
            .filter(|it| it["autoDelete"] == true && it["source"].is_string());
        let names: Vec<String> = own.map(|disk| project.name_at(&disk["source"])).collect();
        for name in names {
            let disk = Target::named::<Disk>(project, &name);
            disk.edit_labels(|now| inherited(now.0, &old.0, &new)).await?;
        }
        instance.set_labels(step, wanted).await
    };
    match write.await {
        Err(error) if class_of(&error) == Some(Class::NotFound) => Ok(()),
        result => result,
    }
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
