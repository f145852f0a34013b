//! Health checks, backend services, forwarding rules, and the groups of machines behind them.

use serde_json::{Value, json};

use super::{networks::is_port_range, paths, store::Resource};
use crate::gce::{
    Gce,
    error::{Error, Result, require},
    json::{fill, find, list, list_mut, number, prune, set, text},
};

const VERB_SECONDS: f64 = 5.0;

pub fn health_check(_: &mut Gce, _: &str, resource: &mut Resource) -> Result<()> {
    let body = &mut resource.body;
    let defaults = json!({"checkIntervalSec": 5, "timeoutSec": 5, "healthyThreshold": 2,
        "unhealthyThreshold": 2});
    fill(body, defaults);
    let fits = number(&body["timeoutSec"]) <= number(&body["checkIntervalSec"]);
    require(fits, body, "timeoutSec", "It must not be greater than checkIntervalSec.")?;
    let field = format!("{}HealthCheck", text(&body["type"]).to_lowercase());
    let kinds = body.as_object().into_iter().flatten().filter(|it| it.0.ends_with("HealthCheck"));
    let agrees = kinds.map(|(key, _)| key).eq([&field]);
    require(agrees, body, "type", "Exactly the matching health check field must be set.")?;
    let mut defaults = json!({"proxyHeader": "NONE"});
    set(&mut defaults, "requestPath", field.starts_with("http").then_some("/"));
    fill(body, json!({field: defaults}));
    Ok(())
}

pub fn backend_service(_: &mut Gce, path: &str, resource: &mut Resource) -> Result<()> {
    let body = &mut resource.body;
    let defaults = json!({"description": "", "timeoutSec": 30, "sessionAffinity": "NONE",
        "loadBalancingScheme": "EXTERNAL", "connectionDraining": {"drainingTimeoutSec": 0}});
    fill(body, defaults);
    let is_global = paths::level(path) == "global";
    if is_global {
        let defaults = json!({"port": 80, "portName": "http", "protocol": "HTTP",
            "affinityCookieTtlSec": 0});
        fill(body, defaults);
    }
    let scheme = text(&body["loadBalancingScheme"]).to_owned();
    let passes_through = !is_global && ["INTERNAL", "EXTERNAL"].contains(&scheme.as_str());
    let checks = list(&body["healthChecks"]);
    let fits = checks.len() == 1 || (checks.is_empty() && body["backends"].is_null());
    require(fits, body, "healthChecks", "Exactly one health check must be specified.")?;
    if passes_through {
        let is_regional = checks.iter().all(|check| paths::level(paths::path(check)) == "regions");
        require(is_regional || scheme == "INTERNAL", body, "healthChecks", "It must be regional.")?;
        fill(body, json!({"protocol": "TCP"}));
        let fits = ["TCP", "UDP", "UNSPECIFIED"].contains(&text(&body["protocol"]));
        require(fits, body, "protocol", "A passthrough balancer cannot use it.")?;
    }
    let mut seen = std::collections::BTreeSet::new();
    for backend in list_mut(body, "backends") {
        let is_new = seen.insert(text(&backend["group"]).to_owned());
        require(is_new, backend, "group", "Duplicate groups are not allowed.")?;
        let mode = if passes_through { "CONNECTION" } else { "UTILIZATION" };
        fill(backend, json!({"balancingMode": mode}));
        let fits = !passes_through || backend["balancingMode"] == mode;
        require(fits, backend, "balancingMode", "A passthrough balancer needs CONNECTION.")?;
    }
    Ok(())
}

pub fn forwarding_rule(gce: &mut Gce, path: &str, resource: &mut Resource) -> Result<()> {
    let mut body = resource.body.take();
    let defaults = json!({"description": "", "IPProtocol": "TCP", "networkTier": "PREMIUM",
        "loadBalancingScheme": "EXTERNAL"});
    fill(&mut body, defaults);
    let has_one = body["target"].is_string() != body["backendService"].is_string();
    require(has_one, &body, "target", "Give either a target or a backend service.")?;
    if let Some(service) = gce.store.find(paths::path(&body["backendService"])) {
        let agrees = service.body["loadBalancingScheme"] == body["loadBalancingScheme"];
        require(agrees, &body, "loadBalancingScheme", "It must match the backend service's.")?;
    }
    let ports = [find(&body, "ports"), find(&body, "portRange")].concat();
    let ways = [body["ports"].is_array(), body["portRange"].is_string(), body["allPorts"] == true];
    let fits = ways.iter().filter(|way| **way).count() <= 1 && ports.len() <= 5;
    let fits = fits && ports.iter().all(|port| is_port_range(text(port)));
    require(fits, &body, "ports", "Give up to five ports, or portRange, or allPorts.")?;
    let ports = format!(":{}", ports.first().map(|it| text(it)).unwrap_or_default());
    if let Some(port) = body["portRange"].as_str().filter(|range| !range.contains('-')) {
        let range = format!("{port}-{port}");
        set(&mut body, "portRange", range);
    }

    let is_internal = body["loadBalancingScheme"] == "INTERNAL";
    let why = "Internal rules need a subnetwork, and external ones cannot have one.";
    require(is_internal == body["subnetwork"].is_string(), &body, "subnetwork", why)?;
    require(!is_internal || body["portRange"].is_null(), &body, "portRange", "Use ports.")?;
    let subnet = paths::path(&body["subnetwork"]).to_owned();
    if let Some(subnet) = gce.store.find(&subnet) {
        fill(&mut body, json!({"network": subnet.body["network"]}));
    }
    let mut wanted = body["IPAddress"].clone();
    if text(&wanted).contains('/') {
        let reserved = gce.refer(path, ("IPAddress", "addresses"), &wanted)?;
        wanted = gce.store.get(&reserved)?.body["address"].clone();
    }
    let ports = if wanted.is_null() { "" } else { &ports };
    set(&mut body, "IPAddress", gce.use_address((path, resource), &subnet, &wanted, ports)?);
    resource.body = body;
    Ok(())
}

impl Gce {
    pub(super) fn set_target(&mut self, path: &str, sent: &Value) -> Result<f64> {
        self.change(path, |body| {
            set(body, "target", sent["target"].clone());
            Ok(())
        })?;
        Ok(VERB_SECONDS)
    }

    /// A pool does not hold on to its machines: one that is deleted stays in the list.
    pub(super) fn pool_verb(&mut self, pool: &str, verb: &str, sent: &Value) -> Result<f64> {
        let mut named = Vec::new();
        for url in find(sent, "instances.instance") {
            let machine = match verb {
                "addInstance" => self.refer(pool, ("instances", "instances"), url)?,
                _ => paths::resolve(pool, "instances", url)?,
            };
            named.push(Value::from(paths::link(&machine)));
        }
        self.change(pool, |body| {
            let mut machines = list(&body["instances"]).to_vec();
            machines.retain(|machine| !named.contains(machine));
            machines.extend(named.into_iter().filter(|_| verb == "addInstance"));
            set(body, "instances", machines);
            Ok(())
        })?;
        Ok(VERB_SECONDS)
    }

    /// The machines in an instance group, whether or not it has a manager.
    pub(super) fn grouped(&self, group: &str) -> Vec<&String> {
        let manager = group.replace("/instanceGroups/", "/instanceGroupManagers/");
        let managed =
            self.groups.managed.get(&manager).into_iter().flat_map(|it| it.members.keys());
        let added = self.groups.unmanaged.get(group).into_iter().flatten();
        managed.chain(added).filter(|machine| self.store.find(machine).is_some()).collect()
    }

    pub(super) fn list_grouped(&self, group: &str) -> Result {
        self.store.get(group)?;
        let machines = self.grouped(group).into_iter().filter_map(|it| self.store.find(it));
        let entry =
            |it: &Resource| json!({"instance": it.body["selfLink"], "status": it.body["status"]});
        let items: Vec<_> = machines.map(entry).collect();
        let mut body = json!({"kind": "compute#instanceGroupsListInstances", "items": items});
        prune(&mut body);
        Ok(body)
    }

    pub(super) fn health(&self, service: &str, sent: &Value) -> Result {
        self.store.get(service)?;
        let machines = self.list_grouped(&paths::resolve(service, "group", &sent["group"])?)?;
        let entry = |machine: &Value| {
            let state = if machine["status"] == "RUNNING" { "HEALTHY" } else { "UNHEALTHY" };
            json!({"instance": machine["instance"], "healthState": state})
        };
        let states: Vec<_> = list(&machines["items"]).iter().map(entry).collect();
        Ok(json!({"kind": "compute#backendServiceGroupHealth", "healthStatus": states}))
    }

    pub(super) fn group_verb(&mut self, group: &str, verb: &str, sent: &Value) -> Result<f64> {
        self.store.ready(group)?;
        let adds = match verb {
            "addInstances" | "removeInstances" => verb == "addInstances",
            "setNamedPorts" => {
                self.change(group, |body| {
                    set(body, "namedPorts", sent["namedPorts"].clone());
                    Ok(())
                })?;
                return Ok(VERB_SECONDS);
            }
            _ => return Err(Error::unknown_call()),
        };
        let mut machines = Vec::new();
        for url in find(sent, "instances.instance") {
            let machine = paths::resolve(group, "instances", url)?;
            self.store.get(&machine)?;
            if paths::scope(&machine) != paths::scope(group) {
                return Err(Error::invalid("resource.instances", url, "It is in another zone."));
            }
            if self.grouped(group).contains(&&machine) == adds {
                let (reason, is) = if adds {
                    ("memberAlreadyExists", "already")
                } else {
                    ("memberNotFound", "not")
                };
                let message = format!("The resource '{machine}' is {is} a member of '{group}'.");
                return Err(Error::new(400, reason, message));
            }
            machines.push(machine);
        }
        let members = self.groups.unmanaged.entry(group.to_owned()).or_default();
        members.retain(|member| !machines.contains(member));
        members.extend(machines.into_iter().filter(|_| adds));
        self.store.touched.insert(group.to_owned());
        Ok(VERB_SECONDS)
    }
}
