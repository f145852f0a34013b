//! The network interface of a standalone machine. It outlives the machine, and so do its addresses.

use std::{collections::BTreeSet, net::Ipv4Addr};

use cloudup_clouds::azure::Id;
use cloudup_engine::{Auto, Ref, fields};
use serde::Serialize;
use serde_json::Value;

use super::{
    ApplicationSecurityGroup, Azure, LoadBalancer, NetworkSecurityGroup, Part, PublicIp, Subnet,
    Tagged, ids,
    json::{Json, link},
};

pub const PRIMARY: &str = "primary";
pub const ENDPOINTS: &str = "/properties/ipConfigurations";
const SECURITY_GROUP: &str = "/properties/networkSecurityGroup";
const ROLES: &str = "/properties/applicationSecurityGroups";
const POOLS: &str = "/properties/loadBalancerBackendAddressPools";

/// Where an interface is plugged in, whether it is a resource or part of a scale set's model.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Attachment {
    pub subnet: Option<Ref<Subnet>>,
    pub security_group: Option<Ref<Tagged<NetworkSecurityGroup>>>,
    /// Only cloudup's, here and below: Kubernetes and the user may add their own.
    pub roles: BTreeSet<Ref<Tagged<ApplicationSecurityGroup>>>,
    pub balancers: BTreeSet<Ref<Tagged<LoadBalancer>>>,
}

impl Attachment {
    pub(super) fn read(interface: &Value, cloud: &Azure) -> Self {
        let endpoint = interface.entry(ENDPOINTS, PRIMARY);
        let ours = |path| endpoint.ids(path).filter(|id| cloud.is_named_as_ours(id));
        Self {
            subnet: endpoint.id("/properties/subnet").map(|id| Subnet::reference(&id, cloud)),
            security_group: interface.id(SECURITY_GROUP).map(|id| cloud.reference(&id)),
            roles: ours(ROLES).map(|id| cloud.reference(&id)).collect(),
            balancers: ours(POOLS).map(|id| cloud.reference(&id)).collect(),
        }
    }

    pub(super) fn write(&self, interface: &mut Value, cloud: &Azure) {
        let group = self.security_group.as_ref();
        let group = group.map(|group| link(&cloud.id_of(ids::SECURITY_GROUPS, group.name())));
        interface.set(SECURITY_GROUP, group);
        interface.edit_entry(ENDPOINTS, "name", PRIMARY, |endpoint| {
            let subnet = self.subnet.as_ref().map(|it| link(&Subnet::id(it.name(), cloud)));
            endpoint.set("/properties/subnet", subnet);
            endpoint.set("/properties/primary", true);
            let roles = self.roles.iter().map(|it| cloud.id_of(ids::APPLICATION_GROUPS, it.name()));
            let pools = self.balancers.iter().map(|it| LoadBalancer::pool(it.name(), cloud));
            for (path, ours) in [(ROLES, roles.collect::<Vec<Id>>()), (POOLS, pools.collect())] {
                let others = endpoint.ids(path).filter(|id| !cloud.is_named_as_ours(id));
                let all: Vec<Value> = ours.into_iter().chain(others).map(|id| link(&id)).collect();
                endpoint.set(path, all);
            }
        });
    }
}

/// Has the output `address`.
pub struct NetworkInterface {
    pub network: Attachment,
    pub address: Auto<Ipv4Addr>,
    pub public_ip: Option<Ref<Tagged<PublicIp>>>,
}

fields!(NetworkInterface { network: Update, address: Update, public_ip: Update });

impl Part for NetworkInterface {
    const KIND: &'static str = "azure.NetworkInterface";
    const TYPE: &'static str = ids::INTERFACES;
    const READ_ONLY: &'static [&'static str] = &[
        "virtualMachine",
        "macAddress",
        "hostedWorkloads",
        "tapConfigurations",
        "appliedDnsServers",
        "vnetEncryptionSupported",
    ];
    const OUTPUTS: &'static [(&'static str, &'static str)] =
        &[("address", "/properties/ipConfigurations/0/properties/privateIPAddress")];

    fn read(resource: &Value, cloud: &Azure) -> Self {
        let endpoint = resource.at(ENDPOINTS).at("/0/properties");
        Self {
            network: Attachment::read(resource, cloud),
            address: endpoint.text("/privateIPAddress").parse().ok().into(),
            public_ip: endpoint.id("/publicIPAddress").map(|id| cloud.reference(&id)),
        }
    }

    fn write(&self, body: &mut Value, _name: &str, cloud: &Azure) {
        self.network.write(body, cloud);
        body.edit_entry(ENDPOINTS, "name", PRIMARY, |endpoint| {
            let public_ip =
                self.public_ip.as_ref().map(|it| cloud.id_of(ids::ADDRESSES, it.name()));
            endpoint.set("/properties/publicIPAddress", public_ip.as_ref().map(link));
            if let Auto::Is(address) = self.address {
                endpoint.set("/properties/privateIPAddress", address);
                endpoint.set("/properties/privateIPAllocationMethod", "Static");
            }
        });
    }

    fn rule(&self, found: &Self, field: &str) -> Option<cloudup_engine::Rule> {
        let help = "a standalone machine cannot move to another subnet: restore the old one";
        let moves = field == "network" && self.network.subnet != found.network.subnet;
        moves.then_some(cloudup_engine::Rule::Refuse(help))
    }

    fn headline(&self) -> String {
        self.address.get().map(Ipv4Addr::to_string).unwrap_or_default()
    }
}
