use std::collections::HashMap;

use anyhow::Result;
use async_trait::async_trait;
use cloudup_clouds::linode::wire;
use cloudup_engine::{Found, Kind, Owner, Ref, Step, fields};
use serde_json::json;

use super::{Account, Instance, Volume, mark::group_of, volume};

const ELSEWHERE: &str = "unmount the volume and detach it from the other machine";

/// A volume on a machine. It has the volume's name.
pub struct Attachment {
    pub volume: Ref<Volume>,
    pub instance: Ref<Instance>,
}

fields!(Attachment { volume: Replace, instance: Refuse(ELSEWHERE) });

#[async_trait]
impl Kind for Attachment {
    const KIND: &'static str = "linode.VolumeAttachment";
    const SECONDS: (u32, u32) = (1, 1);
    type Cloud = Account;
    /// The volume's id.
    type Live = u64;

    async fn list(account: &Account) -> Result<Vec<Found<Self>>> {
        let (volumes, instances) = futures::try_join!(account.volumes(), account.instances())?;
        let labels: HashMap<u64, &str> = instances.iter().map(|it| (it.id, &*it.label)).collect();
        let read = |volume: &wire::Volume| {
            let machine = labels.get(&volume.linode_id?)?;
            let spec = Self { volume: Ref::named(&volume.label), instance: Ref::named(machine) };
            Some(
                Found::new(&volume.label, spec, volume.id, Owner::Ours)
                    .in_group(group_of(&volume.tags)),
            )
        };
        Ok(volumes.iter().filter(|volume| account.owns(&volume.tags)).filter_map(read).collect())
    }

    async fn create(&self, step: &Step<'_, Self>) -> Result<u64> {
        let (id, machine) = (step.live(&self.volume)?.id, step.live(&self.instance)?.id);
        if step.snapshot().get::<Volume>(self.volume.name()).is_some() {
            volume::wait_until_free(step.cloud, id, Some(machine)).await?;
        }
        let is_attached = |volume: &wire::Volume| volume.linode_id == Some(machine);
        let body = json!({"linode_id": machine});
        step.cloud.client.act(&volume::path(id), "attach", &body, is_attached).await?;
        Ok(id)
    }

    /// Pulling a mounted volume would damage it, so it is let go only by its machine's deletion.
    async fn delete(_: &Found<Self>, _: &Step<'_, Self>) -> Result<()> {
        Ok(())
    }

    fn output(volume: &u64, output: &str) -> Option<String> {
        (output == "volumeId").then(|| volume.to_string())
    }
}
