//! Public addresses, and the NAT gateway that lends one to a subnet.

use cloudup_engine::{Phase, Ref, fields};
use serde_json::Value;

use super::{
    Azure, Part, Tagged, ids,
    json::{Json, link},
};

const ADDRESSES: &str = "/properties/publicIpAddresses";

/// Static, with the output `address`.
pub struct PublicIp {}

fields!(PublicIp {});

impl Part for PublicIp {
    const KIND: &'static str = "azure.PublicIp";
    const TYPE: &'static str = ids::ADDRESSES;
    const ALIASES: &'static [&'static str] = &["PublicIPAddress"];
    const SECONDS: (u32, u32) = (3, 10);
    const READ_ONLY: &'static [&'static str] = &["ipConfiguration", "natGateway"];
    const OUTPUTS: &'static [(&'static str, &'static str)] =
        &[("address", "/properties/ipAddress")];

    fn read(_resource: &Value, _cloud: &Azure) -> Self {
        Self {}
    }

    fn is_complete(resource: &Value) -> bool {
        resource.string("/properties/ipAddress").is_some()
    }

    fn write(&self, body: &mut Value, _name: &str, _cloud: &Azure) {
        body.set("/sku/name", "Standard");
        body.set("/properties/publicIPAllocationMethod", "Static");
    }
}

pub struct NatGateway {
    /// The user may add more, for more ports.
    pub address: Option<Ref<Tagged<PublicIp>>>,
}

fields!(NatGateway { address: Update });

impl Part for NatGateway {
    const KIND: &'static str = "azure.NatGateway";
    const TYPE: &'static str = ids::NAT_GATEWAYS;
    const PHASE: Phase = Phase::Network;
    const SECONDS: (u32, u32) = (10, 10);
    const READ_ONLY: &'static [&'static str] = &["subnets", "tier"];

    fn read(resource: &Value, cloud: &Azure) -> Self {
        let own = resource.ids(ADDRESSES).find(|id| cloud.is_named_as_ours(id));
        Self { address: own.map(|id| cloud.reference(&id)) }
    }

    fn write(&self, body: &mut Value, _name: &str, cloud: &Azure) {
        let own = self.address.iter().map(|address| cloud.id_of(ids::ADDRESSES, address.name()));
        let others = body.ids(ADDRESSES).filter(|id| !cloud.is_named_as_ours(id));
        let all: Vec<Value> = own.chain(others).map(|id| link(&id)).collect();
        body.set(ADDRESSES, all);
        body.set("/sku/name", "Standard");
    }
}
