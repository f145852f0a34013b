//! IP addresses: reserving them, and giving each to one user at a time.

use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use serde_json::{Value, json};

use super::{networks::range, paths, projects::charge, store::Resource};
use crate::gce::{
    Gce,
    error::{Error, Result, require},
    json::{fill, set, text},
};

/// Set aside for benchmarks, so no public host has one.
const PUBLIC: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(198, 18, 0, 0), 15);

pub fn address(gce: &mut Gce, path: &str, resource: &mut Resource) -> Result<()> {
    let body = &mut resource.body;
    fill(body, json!({"description": "", "addressType": "EXTERNAL", "networkTier": "PREMIUM"}));
    let is_internal = body["addressType"] == "INTERNAL";
    if is_internal && paths::level(path) == "global" {
        fill(body, json!({"address": "10.176.0.0"}));
        return Ok(());
    }
    let why = "Internal addresses need a subnetwork, and external ones cannot have one.";
    require(is_internal == body["subnetwork"].is_string(), body, "subnetwork", why)?;
    if is_internal {
        fill(body, json!({"purpose": "GCE_ENDPOINT"}));
    } else {
        resource.charges.push(charge(path, "STATIC_ADDRESSES", 1));
    }
    let subnet = paths::path(&body["subnetwork"]).to_owned();
    let address = gce.pick_address(&subnet, &body["address"])?;
    let claim = format!("reserved {subnet} {address}");
    let is_free = gce.store.holder(&claim).is_none_or(|holder| holder == path);
    require(is_free, body, "address", "Specified IP address is already reserved.")?;
    set(body, "address", address.to_string());
    resource.claims.push(claim);
    Ok(())
}

impl Gce {
    /// The wanted address if it is in the subnet, or else a free one. No subnet means the internet.
    fn pick_address(&mut self, subnet: &str, wanted: &Value) -> Result<Ipv4Addr> {
        let cidr = self.store.find(subnet).and_then(|it| range(&it.body["ipCidrRange"]));
        let cidr = cidr.unwrap_or(PUBLIC);
        // Google keeps the first two and the last two.
        let (first, last) = (cidr.network().to_bits() + 2, cidr.broadcast().to_bits() - 2);
        if !wanted.is_null() {
            let address = text(wanted).parse::<Ipv4Addr>().ok();
            let why = "The address is outside the usable range of the subnetwork.";
            return address
                .filter(|address| (first..=last).contains(&address.to_bits()))
                .ok_or_else(|| Error::invalid("resource.address", wanted, why));
        }
        let cursor = self.store.cursors.get(subnet).copied().unwrap_or(first).clamp(first, last);
        let is_free = |address: &Ipv4Addr| {
            let is_held = |how| self.store.holder(&format!("{how} {subnet} {address}")).is_some();
            !is_held("used") && !is_held("reserved")
        };
        let free = (cursor..=last).chain(first..cursor).map(Ipv4Addr::from_bits).find(is_free);
        let message = || format!("IP space of '{subnet}' is exhausted.");
        let free = free.ok_or_else(|| Error::new(400, "ipSpaceExhausted", message()).late())?;
        self.store.cursors.insert(subnet.to_owned(), free.to_bits());
        Ok(free)
    }

    /// Gives an address to a machine or a forwarding rule. Rules on different ports can share one.
    pub(super) fn use_address(
        &mut self,
        (path, user): (&str, &mut Resource),
        subnet: &str,
        wanted: &Value,
        ports: &str,
    ) -> Result<String> {
        let address = self.pick_address(subnet, wanted)?;
        let claim = format!("used {subnet} {address}{ports}");
        if self.store.holder(&claim).is_some_and(|holder| holder != path) {
            let message = format!("IP '{address}' is already being used by another resource.");
            return Err(Error::new(400, "ipInUseByAnotherResource", message).late());
        }
        user.claims.push(claim);
        if let Some(reserved) = self.store.holder(&format!("reserved {subnet} {address}")) {
            self.store.ready(reserved)?;
            user.uses.insert(reserved.clone());
        }
        Ok(address.to_string())
    }
}
