//! The load balancer in front of the API. Whatever else is on it stays as it is.

use std::net::Ipv4Addr;

use cloudup_clouds::azure::Id;
use cloudup_engine::{Auto, Ref, Usage, fields};
use serde::Serialize;
use serde_json::Value;

use super::{
    Azure, Part, PublicIp, Subnet, Tagged, ids,
    json::{Json, link},
};

/// The name of our frontend, pool, probe and rule.
const OURS: &str = "api";
const FRONTENDS: &str = "/properties/frontendIPConfigurations";
const POOLS: &str = "/properties/backendAddressPools";
const PROBES: &str = "/properties/probes";
const RULES: &str = "/properties/loadBalancingRules";
const PROBE_SECONDS: u32 = 5;

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Frontend {
    pub public_ip: Option<Ref<Tagged<PublicIp>>>,
    pub subnet: Option<Ref<Subnet>>,
    pub address: Auto<Ipv4Addr>,
}

pub struct LoadBalancer {
    pub frontend: Frontend,
    /// The same TCP port in front, behind and for the probe. Absent if those have come to differ.
    pub port: Option<u32>,
}

fields!(LoadBalancer { frontend: Update, port: Update });

impl LoadBalancer {
    pub(super) fn pool(name: &str, cloud: &Azure) -> Id {
        cloud.id_of(ids::BALANCERS, name).child("backendAddressPools", OURS)
    }
}

impl Part for LoadBalancer {
    const KIND: &'static str = "azure.LoadBalancer";
    const TYPE: &'static str = ids::BALANCERS;
    const SECONDS: (u32, u32) = (10, 10);
    const READ_ONLY: &'static [&'static str] = &["backendIPConfigurations"];
    const OUTPUTS: &'static [(&'static str, &'static str)] =
        &[("address", "/properties/frontendIPConfigurations/0/properties/privateIPAddress")];

    fn read(resource: &Value, cloud: &Azure) -> Self {
        let ours = |list| resource.entry(list, OURS).at("/properties");
        let (frontend, rule) = (ours(FRONTENDS), ours(RULES));
        let is_whole = |port: &u32| {
            [rule.number("/backendPort"), ours(PROBES).number("/port")] == [Some(*port); 2]
                && rule
                    .id("/backendAddressPool")
                    .is_some_and(|pool| pool.name().eq_ignore_ascii_case(OURS))
        };
        Self {
            frontend: Frontend {
                public_ip: frontend.id("/publicIPAddress").map(|id| cloud.reference(&id)),
                subnet: frontend.id("/subnet").map(|id| Subnet::reference(&id, cloud)),
                address: frontend.text("/privateIPAddress").parse().ok().into(),
            },
            port: rule.number("/frontendPort").filter(is_whole),
        }
    }

    fn write(&self, body: &mut Value, name: &str, cloud: &Azure) {
        let Frontend { public_ip, subnet, address } = &self.frontend;
        let own = |children| link(&cloud.id_of(Self::TYPE, name).child(children, OURS));
        body.set("/sku/name", "Standard");
        body.edit_entry(FRONTENDS, "name", OURS, |it| {
            let public_ip = public_ip.as_ref().map(|it| cloud.id_of(ids::ADDRESSES, it.name()));
            it.set("/properties/publicIPAddress", public_ip.as_ref().map(link));
            it.set(
                "/properties/subnet",
                subnet.as_ref().map(|it| link(&Subnet::id(it.name(), cloud))),
            );
            if let Auto::Is(address) = address {
                it.set("/properties/privateIPAddress", address);
                it.set("/properties/privateIPAllocationMethod", "Static");
            }
        });
        body.edit_entry(POOLS, "name", OURS, |_| {});
        body.edit_entry(PROBES, "name", OURS, |it| {
            it.set("/properties/protocol", "Tcp");
            it.set("/properties/port", self.port);
            it.set("/properties/intervalInSeconds", PROBE_SECONDS);
        });
        body.edit_entry(RULES, "name", OURS, |it| {
            it.set("/properties/frontendIPConfiguration", own("frontendIPConfigurations"));
            it.set("/properties/backendAddressPool", own("backendAddressPools"));
            it.set("/properties/probe", own("probes"));
            it.set("/properties/protocol", "Tcp");
            it.set("/properties/frontendPort", self.port);
            it.set("/properties/backendPort", self.port);
            // So that a client learns at once of a watch that Azure has dropped.
            it.set("/properties/enableTcpReset", true);
            it.set("/properties/disableOutboundSnat", true);
        });
        // These list the rules that use them, and a rule already says so itself.
        for list in [FRONTENDS, POOLS, PROBES] {
            let users =
                ["loadBalancingRules", "inboundNatRules", "inboundNatPools", "outboundRules"];
            body.set(list, body.at(list).without(&users));
        }
    }

    fn headline(&self) -> String {
        let side = if self.frontend.subnet.is_some() { "internal" } else { "public" };
        self.port.map(|port| format!("{side}, tcp {port}")).unwrap_or_default()
    }

    fn usage(&self) -> Usage {
        Usage { balancers: 1, ..Usage::default() }
    }
}
