//! The virtual network and the security groups. Their subnets and rules are kinds of their own.

use std::{collections::BTreeSet, sync::Arc};

use anyhow::Result;
use async_trait::async_trait;
use cloudup_engine::{Phase, fields};
use futures::{future::try_join_all, try_join};
use ipnet::IpNet;
use serde_json::Value;

use super::{Azure, Part, cloud::Listed, ids, json::Json, subnet};

const RANGES: &str = "/properties/addressSpace/addressPrefixes";

pub struct VirtualNetwork {
    pub ranges: BTreeSet<IpNet>,
}

fields!(VirtualNetwork { ranges: Update });

#[async_trait]
impl Part for VirtualNetwork {
    const KIND: &'static str = "azure.VirtualNetwork";
    const TYPE: &'static str = ids::NETWORKS;
    const PHASE: Phase = Phase::Network;
    const READ_ONLY: &'static [&'static str] = subnet::READ_ONLY;

    fn read(resource: &Value, _cloud: &Azure) -> Self {
        Self { ranges: resource.strings(RANGES).filter_map(|range| range.parse().ok()).collect() }
    }

    fn write(&self, body: &mut Value, _name: &str, _cloud: &Azure) {
        body.set(RANGES, &self.ranges);
    }

    async fn resources(cloud: &Azure) -> Result<Listed> {
        let existing = cloud.cluster.existing_networks.iter();
        let elsewhere = existing.filter(|id| !id.is_within(&cloud.cluster.group));
        let elsewhere = try_join_all(elsewhere.map(|id| cloud.one(id)).collect::<Vec<_>>());
        let (here, elsewhere) = try_join!(cloud.all(Self::TYPE), elsewhere)?;
        Ok(Arc::new(elsewhere.iter().chain([&here]).flat_map(|it| it.iter().cloned()).collect()))
    }

    fn headline(&self) -> String {
        self.ranges.iter().map(IpNet::to_string).collect::<Vec<_>>().join(", ")
    }
}

pub struct NetworkSecurityGroup {}

fields!(NetworkSecurityGroup {});

impl Part for NetworkSecurityGroup {
    const KIND: &'static str = "azure.NetworkSecurityGroup";
    const TYPE: &'static str = ids::SECURITY_GROUPS;
    const PHASE: Phase = Phase::Security;
    const READ_ONLY: &'static [&'static str] =
        &["defaultSecurityRules", "networkInterfaces", "subnets", "flowLogs"];

    fn read(_resource: &Value, _cloud: &Azure) -> Self {
        Self {}
    }
}

/// Names the machines of one role in security rules.
pub struct ApplicationSecurityGroup {}

fields!(ApplicationSecurityGroup {});

impl Part for ApplicationSecurityGroup {
    const KIND: &'static str = "azure.ApplicationSecurityGroup";
    const TYPE: &'static str = ids::APPLICATION_GROUPS;
    const PHASE: Phase = Phase::Security;

    fn read(_resource: &Value, _cloud: &Azure) -> Self {
        Self {}
    }
}
