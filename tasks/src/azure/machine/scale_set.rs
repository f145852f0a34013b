//! A Uniform scale set with manual upgrades: a change reaches only the machines made after it.

use std::{collections::BTreeSet, sync::Arc};

use anyhow::Result;
use async_trait::async_trait;
use base64::{Engine, prelude::BASE64_STANDARD};
use cloudup_engine::{
    Auto, Found, Holds, Kind, Lookup, Owner, Part, Rule, Step, Text, Usage, WriteOnly, fields,
};
use futures::future::try_join_all;
use serde_json::{Value, json};

use super::{
    Attachment, Hardware, Identities, Instance, ROLL_HASH, USER_DATA,
    instances::{self, EARLIER_HASHES},
};
use crate::azure::{
    Azure, Common,
    cloud::written,
    ids,
    interface::{ENDPOINTS, PRIMARY},
    json::{Json, choose},
    mark::{set_tag, tag},
};

const PROFILE: &str = "/properties/virtualMachineProfile";
const INTERFACES: &str =
    "/properties/virtualMachineProfile/networkProfile/networkInterfaceConfigurations";
const ACCELERATED: &str = "/properties/enableAcceleratedNetworking";
const PUBLIC_IP: &str = "/properties/publicIPAddressConfiguration";
const FAULT_DOMAINS: &str = "/properties/platformFaultDomainCount";
const UPGRADES: &str = "/properties/upgradePolicy/mode";
/// The tag for the addresses that were filled into the custom data.
const INPUTS: &str = "cloudup-user-data-inputs";
const NEW_GROUP: &str =
    "a scale set keeps this for life: add a group with the new value, and then remove this one";

pub struct ScaleSet {
    pub common: Common,
    pub size: u32,
    /// Such as `1`.
    pub zones: BTreeSet<String>,
    pub zone_balance: bool,
    pub fault_domains: Auto<u32>,
    /// Anything but `Manual` would let Azure replace machines without a drain.
    pub upgrade_mode: String,
    pub machine: Hardware,
    pub identities: Identities,
    pub network: Attachment,
    pub public_ip: bool,
    pub accelerated_networking: Auto<bool>,
    pub user_data: WriteOnly,
    /// From [`ScaleSet::inputs_of`].
    pub user_data_inputs: Text,
    pub roll_hash: Option<String>,
}

fields!(ScaleSet {
    size: Update,
    zones: Update,
    zone_balance: Update,
    fault_domains: Refuse(NEW_GROUP),
    upgrade_mode: Update,
    machine: Update,
    identities: Update,
    network: Update,
    public_ip: Update,
    accelerated_networking: Update,
    user_data: Update,
    user_data_inputs: Update,
    roll_hash: Update,
    ..common
});

impl ScaleSet {
    /// The outputs in user data, whose fingerprint does not cover their values.
    pub fn inputs_of(user_data: &Text) -> Text {
        let outputs = user_data.parts().iter().filter(|part| matches!(part, Part::Output { .. }));
        let mut inputs = Text::default();
        for output in outputs.collect::<BTreeSet<_>>() {
            inputs.push(if inputs.is_empty() { "" } else { " " }).push(output.clone());
        }
        inputs
    }

    pub(in crate::azure) fn read(set: &Value, cloud: &Azure) -> Self {
        let interface = set.entry(INTERFACES, PRIMARY);
        Self {
            common: Common::read(set, cloud),
            size: set.number("/sku/capacity").unwrap_or_default(),
            zones: set.strings("/zones").collect(),
            zone_balance: set.is_on("/properties/zoneBalance"),
            fault_domains: set.number(FAULT_DOMAINS).into(),
            upgrade_mode: set.text(UPGRADES).to_owned(),
            machine: Hardware::read(set, set.at(PROFILE), set.text("/sku/name")),
            identities: Identities::read(set),
            network: Attachment::read(interface, cloud),
            public_ip: interface.entry(ENDPOINTS, PRIMARY).at(PUBLIC_IP).is_object(),
            accelerated_networking: Auto::Is(interface.is_on(ACCELERATED)),
            user_data: WriteOnly::stored(tag(set, USER_DATA).unwrap_or_default()),
            user_data_inputs: tag(set, INPUTS).unwrap_or_default().into(),
            roll_hash: tag(set, ROLL_HASH).map(str::to_owned),
        }
    }

    /// An autoscaler may have resized the set since the plan. Only a planned shrink may take
    /// machines away, because only that has drained them.
    fn capacity(&self, now: Option<u32>, step: &Step<'_, Self>) -> u32 {
        let planned_from = step.snapshot().get::<Self>(step.name).map_or(0, |it| it.spec.size);
        match now {
            Some(now) if !step.changed("size") => now,
            Some(now) if self.size > planned_from => now.max(self.size),
            _ => self.size,
        }
    }

    /// Writes all that needs no request to work out.
    fn write(&self, body: &mut Value, accelerated: bool, step: &Step<'_, Self>) {
        body.set("/sku/capacity", self.capacity(body.number("/sku/capacity"), step));
        self.common.write(body, step);
        self.machine.write(body, PROFILE);
        self.identities.write(body);
        body.set("/sku/name", &self.machine.size);
        body.set("/zones", Some(&self.zones).filter(|zones| !zones.is_empty()));
        body.switch("/properties/zoneBalance", self.zone_balance);
        choose(body, FAULT_DOMAINS, &self.fault_domains);
        body.set(UPGRADES, &self.upgrade_mode);
        body.set("/properties/orchestrationMode", "Uniform");
        // Spare machines would join the cluster and then vanish.
        body.set("/properties/overprovision", false);
        body.set("/properties/singlePlacementGroup", false);
        body.set(&format!("{PROFILE}/osProfile/computerNamePrefix"), format!("{}-", step.name));
        body.edit_entry(INTERFACES, "name", PRIMARY, |interface| {
            self.network.write(interface, step.cloud);
            interface.set("/properties/primary", true);
            interface.set(ACCELERATED, accelerated);
            interface.edit_entry(ENDPOINTS, "name", PRIMARY, |endpoint| {
                if self.public_ip != endpoint.at(PUBLIC_IP).is_object() {
                    let address = json!({"name": "public", "sku": {"name": "Standard"}});
                    endpoint.set(PUBLIC_IP, self.public_ip.then_some(address));
                }
            });
        });
        set_tag(body, USER_DATA, Some(self.user_data.fingerprint()));
        set_tag(body, ROLL_HASH, self.roll_hash.as_deref());
    }

    async fn save(&self, step: &Step<'_, Self>) -> Result<Arc<Vec<Instance>>> {
        let (cloud, id) = (step.cloud, &step.cloud.id_of(ids::SCALE_SETS, step.name));
        let (size, region) = (&self.machine.size, &self.common.region);
        let accelerated = cloud.accelerates(self.accelerated_networking, size, region).await?;
        let custom_data = &BASE64_STANDARD.encode(step.resolve(self.user_data.text()).await?);
        let inputs = &step.resolve(&self.user_data_inputs).await?;
        let merge = |current: Option<Value>| async move {
            let mut body = cloud.editable(id, current.clone(), &[])?;
            // Listed after the set was read, so its etag guards against a machine made in between.
            if let Some(set) =
                current.filter(|set| tag(set, ROLL_HASH) != self.roll_hash.as_deref())
            {
                let machines = cloud.client.list(&id.join("virtualMachines"), &[]).await?;
                let notes = instances::earlier_hashes(&machines, &set);
                set_tag(&mut body, EARLIER_HASHES, notes.as_deref());
            }
            self.write(&mut body, accelerated, step);
            body.set(&format!("{PROFILE}/osProfile/customData"), custom_data);
            set_tag(&mut body, INPUTS, Some(inputs.as_str()).filter(|inputs| !inputs.is_empty()));
            Ok(Some(body))
        };
        written(id, cloud.client.write(id, merge).await?)?;
        Ok(Arc::default())
    }
}

#[async_trait]
impl Kind for ScaleSet {
    const KIND: &'static str = "azure.ScaleSet";
    const ALIASES: &'static [&'static str] = &["VMScaleSet"];
    const HOLDS: Holds = Holds::Machines;
    const SECONDS: (u32, u32) = (90, 60);

    type Cloud = Azure;
    /// The instances that the last reading found.
    type Live = Arc<Vec<Instance>>;

    async fn list(cloud: &Azure) -> Result<Vec<Found<Self>>> {
        let sets = cloud.all(ids::SCALE_SETS).await?;
        let mut reads = Vec::new();
        for set in sets.iter() {
            reads.push(async move {
                let spec = Self::read(set, cloud);
                let instances = match cloud.owner(set) {
                    Owner::Ours => instances::of_scale_set(set, spec.public_ip, cloud).await?,
                    Owner::Foreign(_) => Vec::new(),
                };
                let mut found = cloud.found(set, spec, Arc::new(instances)).await?;
                // Volumes are attached to the instances, where the set's model does not show them.
                found.uses.extend(cloud.volumes_within(&set.id("").unwrap_or_default()).await?);
                Ok(found)
            });
        }
        try_join_all(reads).await
    }

    async fn create(&self, step: &Step<'_, Self>) -> Result<Self::Live> {
        self.save(step).await
    }

    async fn update(&self, _found: &Found<Self>, step: &Step<'_, Self>) -> Result<Self::Live> {
        self.save(step).await
    }

    async fn delete(found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        Ok(step.cloud.client.delete(&step.cloud.id_of(ids::SCALE_SETS, &found.name)).await?)
    }

    fn rule(&self, found: &Self, field: &str) -> Option<Rule> {
        let is_fixed = match field {
            "machine" => self.machine.needs_another_scale_set_than(&found.machine),
            "zones" => found.zones.is_empty() || !self.zones.is_superset(&found.zones),
            _ => false,
        };
        is_fixed.then_some(Rule::Refuse(NEW_GROUP))
    }

    fn headline(&self) -> String {
        let machines = if self.size == 1 { "machine" } else { "machines" };
        format!("{} {machines}, {}", self.size, self.machine.headline())
    }

    fn usage(&self, lookup: &Lookup<'_>) -> Usage {
        self.machine.usage(lookup).times(self.size.into())
    }
}
