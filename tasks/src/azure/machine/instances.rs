//! Running machines, and which roll hash each was made with.
//!
//! A scale set's instances all show the set's own tags, and `latestModelApplied` neither says what
//! changed nor that the machine booted with it. So whenever the hash changes, the same write notes
//! in a tag which hash the instances made up to then have, by Azure's own clock.

use std::net::IpAddr;

use anyhow::Result;
use cloudup_clouds::azure::Id;
use futures::try_join;
use jiff::Timestamp;
use serde_json::Value;

use super::{Image, ROLL_HASH};
use crate::azure::{Azure, json::Json, mark::tag};

/// Oldest first: `<microseconds>=<hash>` covers the instances made until then.
pub const EARLIER_HASHES: &str = "cloudup-earlier-roll-hashes";
/// As many as a tag has room for.
const MOST_NOTED: usize = 6;
const PROFILE: &str = "/properties/virtualMachineProfile";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Power {
    Starting,
    Running,
    Stopped,
    Deleting,
    Failed,
}

#[derive(Clone, Debug)]
pub struct Instance {
    pub id: Id,
    /// Differs between two machines of one name.
    pub unique_id: String,
    pub name: String,
    pub size: String,
    /// Such as `1`.
    pub zone: Option<String>,
    pub power: Power,
    /// Azure's reason, for one that failed.
    pub failure: Option<String>,
    pub roll_hash: Option<String>,
    pub internal_address: Option<IpAddr>,
    pub public_address: Option<IpAddr>,
}

impl Instance {
    pub(in crate::azure) fn read(machine: &Value, view: &Value) -> Self {
        let statuses = view.items("/statuses");
        let has = |code: &str| {
            statuses.iter().any(|it| it.text("/code").to_lowercase().starts_with(code))
        };
        let size = machine.string("/properties/hardwareProfile/vmSize");
        Self {
            id: machine.id("").unwrap_or_default(),
            unique_id: machine.text("/properties/vmId").to_owned(),
            name: machine.text("/properties/osProfile/computerName").to_lowercase(),
            size: machine.string("/sku/name").or(size).unwrap_or_default(),
            zone: machine.string("/zones/0"),
            power: match machine.text("/properties/provisioningState") {
                "Deleting" => Power::Deleting,
                "Creating" => Power::Starting,
                // A later write can fail, as when a disk does not attach, while the machine runs on.
                "Failed" if !has("powerstate/running") => Power::Failed,
                _ if has("powerstate/stop") || has("powerstate/dealloc") => Power::Stopped,
                _ if has("powerstate/starting") => Power::Starting,
                _ => Power::Running,
            },
            failure: failure(view),
            roll_hash: tag(machine, ROLL_HASH).map(str::to_owned),
            internal_address: None,
            public_address: None,
        }
    }
}

pub fn failure(view: &Value) -> Option<String> {
    let status = view.items("/statuses").iter().find(|status| status.text("/level") == "Error")?;
    let words = format!("{} ({})", status.text("/message"), status.text("/code"));
    Some(words.replace(char::is_control, " "))
}

/// No list spans scale sets, so each costs two requests, and a third if it has public addresses.
pub async fn of_scale_set(set: &Value, is_public: bool, cloud: &Azure) -> Result<Vec<Instance>> {
    let _room = cloud.room_for(set.number("/sku/capacity").unwrap_or_default()).await?;
    let id = set.id("").unwrap_or_default();
    let [machines, interfaces, addresses] =
        ["virtualMachines", "networkInterfaces", "publicIPAddresses"].map(|it| id.join(it));
    let public =
        async { if is_public { cloud.client.list(&addresses, &[]).await } else { Ok(Vec::new()) } };
    let machines = cloud.client.list(&machines, &[("$expand", "instanceView")]);
    let (machines, interfaces, public) =
        try_join!(machines, cloud.client.list(&interfaces, &[]), public)?;
    let by_instance = |all: &[Value], path: &str| -> std::collections::BTreeMap<String, IpAddr> {
        let entry = |it: &Value| {
            Some((it.id("")?.name_in("virtualMachines")?.to_owned(), it.text(path).parse().ok()?))
        };
        all.iter().filter_map(entry).collect()
    };
    let internal =
        by_instance(&interfaces, "/properties/ipConfigurations/0/properties/privateIPAddress");
    let public = by_instance(&public, "/properties/ipAddress");
    let instance = |machine: &Value| Instance {
        roll_hash: hash_of(machine, set).map(str::to_owned),
        internal_address: internal.get(machine.text("/instanceId")).copied(),
        public_address: public.get(machine.text("/instanceId")).copied(),
        ..Instance::read(machine, machine.at("/properties/instanceView"))
    };
    Ok(machines.iter().map(instance).collect())
}

fn created(machine: &Value) -> i64 {
    let time = machine.text("/properties/timeCreated").parse::<Timestamp>();
    time.map_or(0, Timestamp::as_microsecond)
}

fn noted_hash<'a>(machine: &Value, set: &'a Value) -> Option<&'a str> {
    let notes = tag(set, EARLIER_HASHES).unwrap_or_default().split(' ');
    let mut notes = notes.filter_map(|note| note.split_once('='));
    match notes.find(|(until, _)| until.parse().is_ok_and(|until: i64| created(machine) <= until)) {
        Some((_, hash)) => Some(hash).filter(|hash| !hash.is_empty()),
        None => tag(set, ROLL_HASH),
    }
}

/// The flag catches a machine that was made while someone else had changed the model. On its own
/// it proves nothing, since a new join token clears it too.
fn hash_of<'a>(machine: &Value, set: &'a Value) -> Option<&'a str> {
    let image = |profile: &Value| Image::read(profile.at("/storageProfile/imageReference"));
    let is_like_the_model = machine.is_on("/properties/latestModelApplied")
        || (machine.text("/sku/name").eq_ignore_ascii_case(set.text("/sku/name"))
            && image(machine.at("/properties")) == image(set.at(PROFILE)));
    noted_hash(machine, set).filter(|hash| is_like_the_model || Some(*hash) != tag(set, ROLL_HASH))
}

/// The note to write with a new hash. Instances too old to fit get no hash, and so count as stale.
pub fn earlier_hashes(machines: &[Value], set: &Value) -> Option<String> {
    let mut made: Vec<(i64, &str)> =
        machines.iter().map(|it| (created(it), hash_of(it, set).unwrap_or_default())).collect();
    made.sort_by(|one, other| other.cmp(one));
    made.dedup_by_key(|(_, hash)| *hash);
    if made.len() > MOST_NOTED {
        made.truncate(MOST_NOTED);
        made.last_mut().into_iter().for_each(|(_, hash)| *hash = "");
    }
    let notes: Vec<String> =
        made.iter().rev().map(|(until, hash)| format!("{until}={hash}")).collect();
    Some(notes.join(" ")).filter(|notes| !notes.is_empty())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::azure::mark::set_tag;

    #[test]
    fn instances_keep_their_hashes_through_changes_and_the_oldest_lose_them_safely() {
        let (mut set, mut machines) = (json!({}), Vec::new());
        let hash = |round: usize| format!("v1-{:016}", round % 8);
        for round in 0..9 {
            let notes = earlier_hashes(&machines, &set);
            assert!(notes.as_deref().unwrap_or_default().len() <= 256);
            set_tag(&mut set, EARLIER_HASHES, notes.as_deref());
            set_tag(&mut set, ROLL_HASH, Some(&hash(round)));
            let time = format!("2027-01-0{}T10:00:00.1234567+00:00", round + 1);
            machines.push(json!({"properties": {"timeCreated": time}}));
        }
        let found: Vec<_> =
            machines.iter().map(|it| hash_of(it, &set).map(str::to_owned)).collect();
        let expected: Vec<_> = (0..9).map(|round| (round >= 3).then(|| hash(round))).collect();
        assert_eq!(found, expected);
    }
}
