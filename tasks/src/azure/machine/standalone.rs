//! A machine with a name of its own: a control-plane member, an API server or a bastion.

use std::{collections::BTreeMap, future::ready, sync::Arc};

use anyhow::Result;
use async_trait::async_trait;
use base64::{Engine, prelude::BASE64_STANDARD};
use cloudup_clouds::{azure::Id, optional};
use cloudup_engine::{Auto, Found, Holds, Kind, Lookup, Ref, Step, Usage, WriteOnly, fields};
use serde::Serialize;
use serde_json::{Value, json};

use super::{Hardware, Identities, Instance, ROLL_HASH, USER_DATA, hardware::DATA_DISKS};
use crate::azure::{
    Azure, Common, Disk, Identity, NetworkInterface, Part, Tagged,
    cloud::{is_provisioned, writable},
    ids,
    json::{Json, link},
    mark::{set_tag, tag},
};

const INTERFACES: &str = "/properties/networkProfile/networkInterfaces";
const ACCELERATED: &str = "/properties/enableAcceleratedNetworking";
const READ_ONLY: &[&str] = &["instanceView", "resources", "exactVersion"];

#[derive(Clone, Debug, Serialize)]
pub struct LastingDisk {
    pub disk: Ref<Tagged<Disk>>,
    pub lun: u32,
}

/// Has the output `id`, which differs between two machines of one name.
pub struct VirtualMachine {
    pub common: Common,
    /// Such as `1`.
    pub zone: Option<String>,
    pub machine: Hardware,
    pub interface: Option<Ref<Tagged<NetworkInterface>>>,
    pub accelerated_networking: Auto<bool>,
    pub data_disk: Option<LastingDisk>,
    /// The cluster's own identity, beside the user's.
    pub identity: Option<Ref<Tagged<Identity>>>,
    pub identities: Identities,
    pub user_data: WriteOnly,
    pub roll_hash: Option<String>,
}

fields!(VirtualMachine {
    zone: Roll,
    machine: Roll,
    interface: Roll,
    accelerated_networking: AtCreation,
    data_disk: Roll,
    identity: Update,
    identities: Update,
    user_data: AtCreation,
    roll_hash: AtCreation,
    ..common
});

impl VirtualMachine {
    fn read(machine: &Value, cloud: &Azure) -> Self {
        let profile = machine.at("/properties");
        let lasting = |disk: &Value| {
            let id = disk.id("/managedDisk").filter(|id| cloud.is_named_as_ours(id))?;
            let lun = disk.number("/lun").filter(|_| disk.text("/createOption") == "Attach")?;
            Some(LastingDisk { disk: cloud.reference(&id), lun })
        };
        let mut identities = Identities::read(machine);
        let own = identities.user_assigned.extract_if(.., |id| cloud.is_named_as_ours(id)).next();
        Self {
            common: Common::read(machine, cloud),
            zone: machine.string("/zones/0"),
            machine: Hardware::read(machine, profile, profile.text("/hardwareProfile/vmSize")),
            interface: machine.ids(INTERFACES).next().map(|id| cloud.reference(&id)),
            accelerated_networking: Auto::Any,
            data_disk: profile.items(DATA_DISKS).iter().find_map(lasting),
            identity: own.map(|id| cloud.reference(&id)),
            identities,
            user_data: WriteOnly::stored(tag(machine, USER_DATA).unwrap_or_default()),
            roll_hash: tag(machine, ROLL_HASH).map(str::to_owned),
        }
    }

    fn write_whole(&self, body: &mut Value, custom_data: &str, step: &Step<'_, Self>) {
        let cloud = step.cloud;
        self.machine.write(body, "/properties");
        body.set("/zones", self.zone.as_ref().map(|zone| [zone]));
        body.set("/properties/hardwareProfile/vmSize", &self.machine.size);
        body.set("/properties/osProfile/computerName", step.name);
        body.set("/properties/osProfile/customData", custom_data);
        let interface = self.interface.as_ref().map(|it| cloud.id_of(ids::INTERFACES, it.name()));
        body.set(INTERFACES, interface.map(|id| [link(&id)]));

        body.set("/properties/storageProfile/osDisk/deleteOption", "Delete");
        let mut disks = body.at("/properties").items(DATA_DISKS).to_vec();
        disks.iter_mut().for_each(|disk| disk.set("/deleteOption", "Delete"));
        disks.extend(self.data_disk.iter().map(|LastingDisk { disk, lun }| {
            json!({
                "lun": lun,
                "createOption": "Attach",
                "deleteOption": "Detach",
                // etcd's writes must reach the disk when it is told that they have.
                "caching": "None",
                "managedDisk": link(&cloud.id_of(ids::DISKS, disk.name())),
            })
        }));
        body.set(&format!("/properties{DATA_DISKS}"), disks);
        set_tag(body, USER_DATA, Some(self.user_data.fingerprint()));
        set_tag(body, ROLL_HASH, self.roll_hash.as_deref());
    }

    /// A machine that exists, even half made, gets only what can change while it runs.
    async fn save(&self, step: &Step<'_, Self>) -> Result<Arc<Instance>> {
        let custom_data = BASE64_STANDARD.encode(step.resolve(self.user_data.text()).await?);
        let mut identities = self.identities.clone();
        let own = self.identity.iter().map(|it| step.cloud.id_of(ids::IDENTITIES, it.name()));
        identities.user_assigned.extend(own);
        let edit = |body: &mut Value| {
            if body.at("/properties").is_null() {
                self.write_whole(body, &custom_data, step);
            }
            self.common.write(body, step);
            identities.write(body);
        };
        let id = step.cloud.id_of(ids::MACHINES, step.name);
        let machine = step.cloud.save(&id, READ_ONLY, edit).await?;
        Ok(Arc::new(Instance::read(&machine, &Value::Null)))
    }

    /// Azure copies a machine's tags to the disks that it makes for it, but only then.
    async fn retag_disks(&self, id: &Id, step: &Step<'_, Self>) -> Result<()> {
        let client = &step.cloud.client;
        let machine = client.get(id).await?.unwrap_or_default();
        let retag = |disk: &Value| {
            let mut wanted = disk.clone();
            self.common.write(&mut wanted, step);
            Some(json!({"tags": wanted.at("/tags")}))
        };
        for disk in Disk::built_into(&machine) {
            // An ephemeral disk has an id, but is no resource.
            optional(client.patch(&disk, retag).await)?;
        }
        Ok(())
    }

    /// The setting is the interface's, but depends on the size and can change only between machines.
    async fn prepare_interface(&self, cloud: &Azure) -> Result<()> {
        let Some(interface) = &self.interface else { return Ok(()) };
        let (size, region) = (&self.machine.size, &self.common.region);
        let accelerated = cloud.accelerates(self.accelerated_networking, size, region).await?;
        let merge = |current: Option<Value>| {
            let different =
                current.filter(|it| it.is_on(ACCELERATED) != accelerated || !is_provisioned(it));
            ready(Ok(different.map(|current| {
                let mut body = writable(Some(current), NetworkInterface::READ_ONLY);
                body.set(ACCELERATED, accelerated);
                body
            })))
        };
        cloud.client.write(&cloud.id_of(ids::INTERFACES, interface.name()), merge).await?;
        Ok(())
    }
}

#[async_trait]
impl Kind for VirtualMachine {
    const KIND: &'static str = "azure.VirtualMachine";
    const HOLDS: Holds = Holds::Machines;
    const SECONDS: (u32, u32) = (60, 45);

    type Cloud = Azure;
    type Live = Arc<Instance>;

    /// Only the subscription's list can tell whether machines are running.
    async fn list(cloud: &Azure) -> Result<Vec<Found<Self>>> {
        let everywhere = cloud.subscription().child("providers", ids::MACHINES);
        let statuses = cloud.list(&everywhere, &[("statusOnly", "true")]);
        let (machines, statuses) = futures::try_join!(cloud.all(ids::MACHINES), statuses)?;
        let views = statuses.iter().map(|it| (it.id(""), it.at("/properties/instanceView")));
        let views: BTreeMap<_, _> = views.collect();
        let mut all = Vec::new();
        for machine in machines.iter() {
            let view = views.get(&machine.id("")).copied().unwrap_or(&Value::Null);
            let live = Arc::new(Instance::read(machine, view));
            let mut found = cloud.found(machine, Self::read(machine, cloud), live).await?;
            if found.is_ours() {
                found.uses.extend(cloud.kept_by_kubernetes().await?);
            }
            all.push(found);
        }
        Ok(all)
    }

    async fn create(&self, step: &Step<'_, Self>) -> Result<Self::Live> {
        self.prepare_interface(step.cloud).await?;
        self.save(step).await
    }

    async fn update(&self, found: &Found<Self>, step: &Step<'_, Self>) -> Result<Self::Live> {
        // The disks go first, so that a run cut short is finished by the next.
        if step.changed("tags") {
            self.retag_disks(&found.live.id, step).await?;
        }
        self.save(step).await
    }

    async fn delete(found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        Ok(step.cloud.client.delete(&found.live.id).await?)
    }

    fn output(live: &Self::Live, output: &str) -> Option<String> {
        (output == "id").then(|| live.unique_id.clone())
    }

    fn headline(&self) -> String {
        self.machine.headline()
    }

    fn usage(&self, lookup: &Lookup<'_>) -> Usage {
        self.machine.usage(lookup)
    }
}
