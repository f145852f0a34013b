//! What a path names.

use serde_json::Value;

use super::failure::{Answer, Failure};
use crate::Request;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Group,
    Network,
    SecurityGroup,
    ApplicationGroup,
    Nat,
    Address,
    Balancer,
    Interface,
    Identity,
    Assignment,
    Disk,
    Machine,
    ScaleSet,
    Instance,
    /// Any other provider's, which is stored as it is sent.
    Other,
}

const NAMES: [(Type, &str); 14] = [
    (Type::Group, "Microsoft.Resources/resourceGroups"),
    (Type::Network, "Microsoft.Network/virtualNetworks"),
    (Type::SecurityGroup, "Microsoft.Network/networkSecurityGroups"),
    (Type::ApplicationGroup, "Microsoft.Network/applicationSecurityGroups"),
    (Type::Nat, "Microsoft.Network/natGateways"),
    (Type::Address, "Microsoft.Network/publicIPAddresses"),
    (Type::Balancer, "Microsoft.Network/loadBalancers"),
    (Type::Interface, "Microsoft.Network/networkInterfaces"),
    (Type::Identity, "Microsoft.ManagedIdentity/userAssignedIdentities"),
    (Type::Assignment, "Microsoft.Authorization/roleAssignments"),
    (Type::Disk, "Microsoft.Compute/disks"),
    (Type::Machine, "Microsoft.Compute/virtualMachines"),
    (Type::ScaleSet, "Microsoft.Compute/virtualMachineScaleSets"),
    (Type::Instance, "Microsoft.Compute/virtualMachineScaleSets/virtualMachines"),
];

impl Type {
    pub fn named(name: &str) -> Self {
        let known = NAMES.iter().find(|(_, known)| known.eq_ignore_ascii_case(name));
        known.map_or(Self::Other, |(kind, _)| *kind)
    }

    pub fn of(resource: &Value) -> Self {
        Self::named(resource["type"].as_str().unwrap_or_default())
    }

    pub fn name(self) -> &'static str {
        NAMES.iter().find(|(kind, _)| *kind == self).map_or("", |(_, name)| name)
    }

    pub fn collection(self) -> &'static str {
        match self {
            Self::Instance => "scaleSetInstances",
            Self::Other => "others",
            _ => self.name().rsplit('/').next().unwrap_or_default(),
        }
    }

    pub fn is_network(self) -> bool {
        self.name().starts_with("Microsoft.Network")
    }

    pub fn is_synchronous(self) -> bool {
        matches!(self, Self::Group | Self::Identity | Self::Assignment | Self::Other)
    }

    /// Seconds to write and to delete.
    pub fn seconds(self) -> (f64, f64) {
        match self {
            Self::ScaleSet | Self::Instance => (90.0, 60.0),
            Self::Machine => (60.0, 45.0),
            Self::Group => (0.0, 15.0),
            Self::Balancer | Self::Nat => (10.0, 10.0),
            _ => (3.0, 5.0),
        }
    }
}

pub struct Target {
    /// As the request spelt it.
    pub id: String,
    pub kind: Type,
    pub type_name: String,
}

impl Target {
    pub fn new(id: String, type_name: &str) -> Self {
        let kind = Type::named(type_name);
        let type_name = if kind == Type::Other { type_name } else { kind.name() };
        Self { id, kind, type_name: type_name.to_owned() }
    }

    pub fn key(&self) -> String {
        self.id.to_lowercase()
    }

    pub fn name(&self) -> &str {
        self.id.rsplit('/').next().unwrap_or_default()
    }
}

pub enum Route {
    Operation {
        number: u64,
        by_location: bool,
    },
    Catalog {
        what: String,
        subscription: String,
        region: String,
    },
    /// Without a kind, the generic list of resources.
    List {
        scope: String,
        kind: Option<Type>,
    },
    Resource(Target),
    /// A child or an action, in lower case.
    Below(Target, Vec<String>),
}

impl Route {
    pub fn of(request: &Request) -> Answer<Self> {
        let lower: Vec<String> = request.segments.iter().map(|it| it.to_lowercase()).collect();
        let parts: Vec<&str> = lower.iter().map(String::as_str).collect();
        let first = |count| -> String {
            request.segments.iter().take(count).flat_map(|part| ["/", part]).collect()
        };
        let list = |count, kind| Self::List { scope: first(count).to_lowercase(), kind };
        let named = |provider, kind| Some(Type::named(&format!("{provider}/{kind}")));
        let operation = |number: &str, by_location| {
            let number = number.parse().map_err(|_| Failure::unserved(request))?;
            Ok(Self::Operation { number, by_location })
        };
        let catalog = |what: &str, region: &str| Self::Catalog {
            what: what.to_owned(),
            subscription: first(2).to_lowercase(),
            region: region.to_owned(),
        };
        Ok(match parts.as_slice() {
            [_, _, "operationresults", number] => operation(number, true)?,
            [_, _, "providers", _, "locations", _, "operations", number] => {
                operation(number, false)?
            }
            [_, _, "providers", "microsoft.compute", "locations", region, what] => {
                catalog(what, region)
            }
            [_, _, "providers", "microsoft.compute", "skus"] => {
                let filter = request.parameter("$filter").unwrap_or_default();
                catalog("skus", filter.split('\'').nth(1).unwrap_or("eastus"))
            }
            [scope @ .., "providers", "microsoft.authorization", "roleassignments"] => {
                list(scope.len(), Some(Type::Assignment))
            }
            [.., "providers", "microsoft.authorization", "roleassignments", _] => {
                Self::Resource(Target::new(first(parts.len()), Type::Assignment.name()))
            }
            [_, _, "providers", provider, kind] => list(2, named(provider, kind)),
            [_, _, "resourcegroups"] => list(2, Some(Type::Group)),
            [_, _, "resourcegroups", _] => {
                Self::Resource(Target::new(first(4), Type::Group.name()))
            }
            [_, _, "resourcegroups", _, "resources"] => list(4, None),
            [_, _, "resourcegroups", _, "providers", provider, kind] => {
                list(4, named(provider, kind))
            }
            [_, _, "resourcegroups", _, "providers", _, _, _, below @ ..] => {
                let type_name = request.segments.get(5..7).unwrap_or_default().join("/");
                let target = Target::new(first(8), &type_name);
                match below {
                    [] => Self::Resource(target),
                    _ => Self::Below(target, below.iter().map(|it| it.to_string()).collect()),
                }
            }
            _ => return Err(Failure::unserved(request)),
        })
    }
}

/// The first `count` segments of an id: 2 for its subscription, 4 for its group, 8 for a child's parent.
pub fn leading(id: &str, count: usize) -> String {
    id.split('/').take(count + 1).collect::<Vec<_>>().join("/")
}

pub fn is_within(key: &str, scope: &str) -> bool {
    key.strip_prefix(scope).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
