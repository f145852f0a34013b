//! Machines and their disks. Terraform cannot drain a Node, so it is told to leave running
//! machines and the sizes of groups to cloudup.

use anyhow::ensure;

use super::{machine as parts, *};
use crate::gce::{
    instance::{INTERNAL, PUBLIC},
    machine::Destination,
    pool_member::TARGET_POOLS,
    template::{CONTENT, INPUTS, INPUTS_DIGEST_LENGTH},
};

fn lifecycle(setting: &str, value: impl Into<Value>) -> [Block; 1] {
    [Block::new("lifecycle").set(setting, value)]
}

impl Render for Disk {
    const TYPE: &str = "google_compute_disk";

    fn render(&self, name: &str, resource: Block, out: &Writer<'_>) -> Result<Vec<Block>> {
        let Self { size_gb, disk_type, iops, throughput, key, labels, group } = self;
        Ok(vec![
            out.placed(resource, name, out.identity.mark().of_group(&group.0).written())
                .set("size", *size_gb)
                .set("type", disk_type)
                .set("provisioned_iops", iops.get().copied())
                .set("provisioned_throughput", throughput.get().copied())
                .set("labels", Value::map(&labels.0))
                .with(parts::encryption(key)?)
                .with(lifecycle("prevent_destroy", true)),
        ])
    }
}

impl Render for Instance {
    const TYPE: &str = "google_compute_instance";

    fn render(&self, name: &str, resource: Block, out: &Writer<'_>) -> Result<Vec<Block>> {
        // The fields that are passed over are copies of the machine's.
        let Self {
            machine,
            machine_type: _,
            roll_hash: _,
            internal_address,
            public_address,
            data_disk,
            labels: _,
            kept_disk_labels: _,
            network_tags: _,
            deletion_protection,
            group,
        } = self;
        // A roll gives such a machine another name, which Terraform's state would not follow.
        ensure!(internal_address.is_some(), "its group has the mode Standalone\nhelp: {DIRECT}");
        ensure!(
            machine.disks.is_empty() && machine.boot_disk.auto_delete,
            "the provider cannot make a single machine together with more disks, or name its boot disk\nhelp: {DIRECT}"
        );
        let mut mark = machine.noted_in(out.identity.mark().of_group(&group.0));
        let mut fixed = [None, None];
        for ((note, address), value) in
            [(INTERNAL, internal_address), (PUBLIC, public_address)].into_iter().zip(&mut fixed)
        {
            if let Some(address) = address {
                mark = mark.with(note, address.name());
                *value = Some(out.attribute(address.key(), "address")?);
            }
        }
        let data = data_disk.as_ref().map(|disk| {
            Block::new("attached_disk")
                .set("source", out.link(disk))
                .set("device_name", Self::DATA_DEVICE)
        });
        let scratch = |interface| Block::new("scratch_disk").set("interface", interface);
        let tags = &machine.resource_manager_tags.entries;
        let params = (!tags.is_empty())
            .then(|| Block::new("params").set("resource_manager_tags", Value::map(tags)));
        Ok(vec![
            parts::shared(
                machine,
                out.placed(resource, name, mark.written()),
                Destination::Instance(Name::parse(name)),
                name,
                fixed,
                out,
            )?
            .set("deletion_protection", *deletion_protection)
            .with([parts::boot_disk(machine)?])
            .with(machine.local_ssds.iter().map(scratch))
            .with(data)
            .with(params)
            .with(lifecycle("ignore_changes", Value::path("all", &[]))),
        ])
    }
}

impl Render for Template {
    const TYPE: &str = "google_compute_instance_template";

    /// The same for all of a group's templates, so that the next is made before the last goes.
    fn terraform_name(&self, _name: &str) -> String {
        identifier(&self.group.0)
    }

    fn render(&self, name: &str, resource: Block, out: &Writer<'_>) -> Result<Vec<Block>> {
        let Self { machine, group, content } = self;
        let mark = machine.noted_in(out.identity.mark().of_group(&group.0));
        let mark = mark.with(CONTENT, &content.0).with(INPUTS, HOLE).written();
        let (before, after) =
            mark.split_once(HOLE).context("the mark has no place for its inputs")?;
        let digest = Value::call("sha256", [out.text(&machine.inputs())?]);
        let digest = Value::call("substr", [digest, 0_u32.into(), INPUTS_DIGEST_LENGTH.into()]);
        let description = Value::joined(vec![before.into(), digest, after.into()]);
        Ok(vec![
            parts::shared(
                machine,
                out.placed(resource, name, description),
                Destination::Template(name),
                &group.0,
                [None, None],
                out,
            )?
            .set("resource_manager_tags", Value::map(&machine.resource_manager_tags.entries))
            .with(parts::template_disks(machine, out)?)
            .with(lifecycle("create_before_destroy", true)),
        ])
    }
}

impl Render for Mig {
    const TYPE: &str = "google_compute_instance_group_manager";

    fn terraform_type(name: &str) -> &'static str {
        match Name::parse(name).is_regional() {
            true => "google_compute_region_instance_group_manager",
            false => Self::TYPE,
        }
    }

    fn render(&self, name: &str, resource: Block, out: &Writer<'_>) -> Result<Vec<Block>> {
        let Self {
            template,
            size,
            base_instance_name,
            zones,
            distribution_shape,
            target_pools,
            update_policy,
            machine_labels: _,
            group,
        } = self;
        let pool = |pool: &String| Name::parse(pool).path(out.project, TARGET_POOLS);
        // The provider sends both limits, and Google wants one that is at least the count of zones.
        let limit = u32::try_from(zones.len())?.max(1);
        let policy = Block::new("update_policy")
            .set("type", update_policy)
            .set("minimal_action", "REPLACE")
            .set("max_surge_fixed", limit)
            .set("max_unavailable_fixed", limit)
            .set("instance_redistribution_type", (!zones.is_empty()).then_some("NONE"));
        Ok(vec![
            out.placed(resource, name, out.identity.mark().of_group(&group.0).written())
                .set("base_instance_name", base_instance_name)
                .set("target_size", *size)
                .set("target_pools", Value::list(target_pools.iter().map(pool)))
                .set("distribution_policy_zones", Value::list(zones))
                .set("distribution_policy_target_shape", distribution_shape.as_ref())
                .with([Block::new("version").set("instance_template", out.link(template)), policy])
                .with(lifecycle("ignore_changes", Value::list([Value::path("target_size", &[])]))),
        ])
    }
}
