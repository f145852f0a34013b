//! Changes that a running cluster cannot take, or cannot take yet.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use cloudup_api::{Config, Group, Role, RollStrategy};
use itertools::Itertools;
use semver::Version;

use super::{
    Machine, MachineState, Rolls,
    roll_hash::{BALANCER, KUBERNETES_VERSION},
};

/// How many minor versions a kubelet may be behind the API server.
const KUBELET_SKEW: u64 = 3;

pub fn is_server(role: Role) -> bool {
    matches!(role, Role::ControlPlane | Role::ApiServer)
}

/// The control plane and bastions are always replaced, whatever the cluster's default.
pub fn updates_in_place(group: &Group) -> bool {
    group.role == Role::Node && group.rolling_update.strategy == RollStrategy::InPlace
}

/// Refuses an unsafe change of version, and holds workers at the version of the oldest API
/// server, so that no autoscaler starts a newer one. Returns a warning if it held any.
pub fn pace_upgrade(
    config: &mut Config,
    rolls: &Rolls,
    machines: &[Machine],
) -> Result<Option<String>> {
    let running = machines.iter().filter(|machine| machine.state != MachineState::Deleting);
    let versions = running.filter_map(|machine| {
        let version = rolls.built_from(machine)?.kubernetes_version()?;
        Some((version, config.group(&machine.group)?))
    });
    let (servers, workers): (Vec<_>, Vec<_>) = versions.partition(|(_, it)| is_server(it.role));
    let versions = servers.into_iter().map(|(version, _)| version).chain(rolls.unproven.clone());
    let Some((oldest, newest)) = versions.minmax().into_option() else { return Ok(None) };
    let wanted = &config.kubernetes_version;
    check_step(&oldest, &newest, wanted)?;
    let is_too_old = |(version, _): &&(Version, _)| version.minor + KUBELET_SKEW < wanted.minor;
    if let Some((version, group)) = workers.iter().find(is_too_old) {
        bail!(
            "group {} still runs Kubernetes {version}, which is too old for {wanted}\n\
             help: roll it to a newer version first",
            group.name
        );
    }
    let mut held = 0;
    for group in config.groups.iter_mut().filter(|group| group.role == Role::Node) {
        if group.kubernetes_version > oldest {
            group.kubernetes_version = oldest.clone();
            held += 1;
        }
    }
    Ok((held > 0).then(|| {
        format!(
            "nodes stay at Kubernetes {oldest} until the control plane has rolled; \
             `reconcile cluster` does both in order"
        )
    }))
}

fn check_step(oldest: &Version, newest: &Version, wanted: &Version) -> Result<()> {
    let minor = |version: &Version| (version.major, version.minor);
    ensure!(
        minor(wanted) >= minor(newest),
        "Kubernetes cannot go back from {newest} to {wanted}: etcd already holds the newer data\n\
         help: keep {}.{}, or restore a backup from before the upgrade into a new cluster",
        newest.major,
        newest.minor
    );
    let next = (oldest.major, oldest.minor + 1);
    ensure!(
        minor(wanted) <= next,
        "Kubernetes cannot skip a minor version, from {oldest} to {wanted}\n\
         help: upgrade to {}.{} and finish its roll first",
        next.0,
        next.1
    );
    Ok(())
}

/// Refuses to add, remove or move a member of a running etcd, and otherwise records the members.
pub fn keep_members(config: &Config, rolls: &mut Rolls, machines: &[Machine]) -> Result<()> {
    let layout = |group: &Group| (group.name.clone(), (group.min_size, group.zones.clone()));
    let wanted: BTreeMap<_, _> = config.groups_with(Role::ControlPlane).map(layout).collect();
    let is_running = machines.iter().any(|machine| rolls.members.contains_key(&machine.group));
    let shown = |members: &BTreeMap<String, (u32, Vec<String>)>| {
        let one = |(name, (size, zones)): (_, &(u32, Vec<String>))| {
            format!(
                "{name} ({size} in {})",
                if zones.is_empty() { "any zone".into() } else { zones.join(", ") }
            )
        };
        members.iter().map(one).join(", ")
    };
    ensure!(
        !is_running || wanted == rolls.members,
        "the number, groups and zones of control-plane machines cannot change\n  \
         now:    {}\n  wanted: {}\n\
         help: keep them as they are, or make a new cluster and restore a backup into it",
        shown(&rolls.members),
        shown(&wanted)
    );
    rolls.members = wanted;
    Ok(())
}

/// An update would give a running machine the firewall, the balancer and the keys of its new role.
pub fn keep_roles(config: &Config, rolls: &Rolls, machines: &[Machine]) -> Result<()> {
    let roles: BTreeMap<_, _> = config.groups.iter().map(|it| (&it.name, it.role)).collect();
    for machine in machines.iter().filter(|machine| machine.state != MachineState::Deleting) {
        if let Some((role, inputs)) = roles.get(&machine.group).zip(rolls.built_from(machine)) {
            ensure!(
                inputs.has_role(*role),
                "group {} cannot take the role {} while it has machines\n\
                 help: add a group with that role under another name, and then remove this one",
                machine.group,
                role.slug()
            );
        }
    }
    Ok(())
}

/// Nodes in other clouds than the control plane's know the API only by its address.
pub fn keep_api_address(config: &Config, rolls: &Rolls, machines: &[Machine]) -> Result<()> {
    let mut nodes = machines.iter().filter(|it| rolls.runs_as(it, Role::Node));
    let abroad = nodes.find(|it| it.cloud != config.cloud);
    let Some(Machine { group, cloud, .. }) = abroad else { return Ok(()) };
    let members = config.groups_with(Role::ControlPlane);
    match members.flat_map(|it| rolls.unapplied(config, it)).find(|it| it.path == BALANCER) {
        Some(change) => bail!(
            "the API would get another address, and group {group} on {cloud} knows only the old one\n  \
             {change}\n\
             help: keep the old value; or first remove the groups in other clouds, and add them again afterwards"
        ),
        None => Ok(()),
    }
}

/// Without a subnet in their cloud, the ports and the tunnel that these machines use would close.
pub fn keep_clouds(config: &Config, rolls: &Rolls, held: &[Machine]) -> Result<()> {
    let clouds = config.clouds();
    match held.iter().find(|it| !clouds.contains(&it.cloud) && rolls.runs_as(it, Role::Node)) {
        Some(Machine { group, cloud, .. }) => bail!(
            "group {group} still has machines on {cloud}, which would be cut off without a subnet there\n\
             help: keep the subnet until they are gone, or delete them now with --prune"
        ),
        None => Ok(()),
    }
}

/// Refuses a change that the group's strategy cannot make.
pub fn check_in_place(
    config: &Config,
    rolls: &Rolls,
    group: &Group,
    machines: &[Machine],
) -> Result<()> {
    if !updates_in_place(group) {
        return Ok(());
    }
    let wanted = rolls.inputs_of(config, group);
    for machine in machines.iter().filter(|machine| machine.group == group.name) {
        let was = rolls.built_from(machine).and_then(|inputs| inputs.kubernetes_version());
        let goes_back = was.is_some_and(|was| was.minor > group.kubernetes_version.minor);
        let mut changes = rolls.differences(machine, &wanted);
        changes.retain(|change| {
            let is_kubelet = change.path.starts_with("kubelet.");
            let is_upgrade = change.path == KUBERNETES_VERSION && !goes_back;
            group.spec.user_data.is_some() || !(is_kubelet || is_upgrade)
        });
        ensure!(
            changes.is_empty(),
            "group {} is updated in place, and these changes need a new machine:\n  {}\n\
             help: undo them, or set the group's rollingUpdate.strategy to Replace for one roll",
            group.name,
            changes.iter().format("\n  ")
        );
    }
    Ok(())
}
