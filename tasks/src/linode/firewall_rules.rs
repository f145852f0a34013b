use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use async_trait::async_trait;
use cloudup_clouds::linode::wire;
use cloudup_engine::{Found, Kind, Owner, Part, Phase, Ref, Step, Text, fields};
use serde::Serialize;
use serde_json::{Value, json};

use super::{Account, Firewall, account::FIREWALLS};

const ACCEPT: &str = "ACCEPT";
const DROP: &str = "DROP";

/// All the rules of the firewall with the same name. Linode replaces them as a whole.
pub struct FirewallRules {
    firewall: Ref<Firewall>,
    inbound_policy: String,
    /// By label. Ours only accept, so their order does not matter.
    inbound: BTreeMap<String, Opening>,
    outbound_policy: String,
    outbound: BTreeMap<String, Opening>,
}

fields!(FirewallRules {
    firewall: Replace,
    inbound_policy: Update,
    inbound: Update,
    outbound_policy: Update,
    outbound: Update,
});

#[derive(Clone, Serialize)]
pub struct Opening {
    pub protocol: String,
    /// Absent for a protocol without ports.
    pub ports: Option<String>,
    pub sources: BTreeSet<Text>,
    /// Set only on a rule that someone else wrote.
    action: Option<String>,
}

impl Opening {
    pub fn new(protocol: &str, ports: Option<&str>, sources: BTreeSet<Text>) -> Self {
        Self {
            protocol: protocol.to_uppercase(),
            ports: ports.map(str::to_owned),
            sources,
            action: None,
        }
    }

    fn read(rule: &wire::Rule) -> Self {
        let lists = rule.addresses.iter().flat_map(|it| it.ipv4.iter().chain(&it.ipv6));
        Self {
            protocol: rule.protocol.clone().unwrap_or_default(),
            ports: rule
                .ports
                .as_ref()
                .map(|ports| ports.replace(' ', ""))
                .filter(|it| !it.is_empty()),
            sources: lists.flatten().map(|source| source.as_str().into()).collect(),
            action: rule.action.clone().filter(|action| action != ACCEPT),
        }
    }

    fn origin(&self) -> String {
        match (self.sources.len(), self.sources.first().map(Text::parts)) {
            (1, Some([Part::Literal(range)])) => range.escape_debug().to_string(),
            (1, _) => "1 range".to_owned(),
            (count, _) => format!("{count} ranges"),
        }
    }

    async fn body(&self, label: &str, step: &Step<'_, FirewallRules>) -> Result<Value> {
        let mut addresses: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        for source in &self.sources {
            let source = step.resolve(source).await?;
            addresses
                .entry(if source.contains(':') { "ipv6" } else { "ipv4" })
                .or_default()
                .push(source);
        }
        let mut rule = json!({"label": label, "action": ACCEPT, "protocol": self.protocol, "addresses": addresses});
        if let Some(ports) = &self.ports {
            rule["ports"] = json!(ports);
        }
        Ok(rule)
    }
}

impl FirewallRules {
    /// Lets these in, and everything out.
    pub fn admitting(firewall: Ref<Firewall>, inbound: BTreeMap<String, Opening>) -> Self {
        let (inbound_policy, outbound_policy) = (DROP.to_owned(), ACCEPT.to_owned());
        Self { firewall, inbound_policy, inbound, outbound_policy, outbound: BTreeMap::new() }
    }
}

fn by_label(rules: Option<&[wire::Rule]>) -> BTreeMap<String, Opening> {
    let mut all = BTreeMap::new();
    for (at, rule) in rules.unwrap_or_default().iter().enumerate() {
        let label = rule.label.as_ref().map(|label| label.escape_debug().to_string());
        let label = label.filter(|label| !all.contains_key(label));
        all.insert(label.unwrap_or_else(|| format!("(rule {})", at + 1)), Opening::read(rule));
    }
    all
}

#[async_trait]
impl Kind for FirewallRules {
    const KIND: &'static str = "linode.FirewallRules";
    const ALIASES: &'static [&'static str] = &["Firewall"];
    const PHASE: Phase = Phase::Security;
    const SECONDS: (u32, u32) = (1, 1);
    type Cloud = Account;
    type Live = ();

    async fn list(account: &Account) -> Result<Vec<Found<Self>>> {
        let read = |wire::Firewall { label, rules, .. }: &wire::Firewall| {
            let spec = Self {
                firewall: Ref::named(label),
                inbound_policy: rules.inbound_policy.clone(),
                inbound: by_label(rules.inbound.as_deref()),
                outbound_policy: rules.outbound_policy.clone(),
                outbound: by_label(rules.outbound.as_deref()),
            };
            Found::new(label, spec, (), Owner::Ours)
        };
        Ok(account
            .firewalls()
            .await?
            .iter()
            .filter(|it| account.owns(&it.tags))
            .map(read)
            .collect())
    }

    async fn create(&self, step: &Step<'_, Self>) -> Result<()> {
        let mut inbound = Vec::new();
        for (label, opening) in &self.inbound {
            inbound.push(opening.body(label, step).await?);
        }
        let body = json!({
            "inbound_policy": self.inbound_policy,
            "inbound": inbound,
            "outbound_policy": self.outbound_policy,
            "outbound": [],
        });
        step.cloud.put(&format!("{FIREWALLS}/{}/rules", step.live(&self.firewall)?.id), &body).await
    }

    async fn update(&self, _: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        self.create(step).await
    }

    /// Rules are unwanted only when their firewall is, and go with it.
    async fn delete(_: &Found<Self>, _: &Step<'_, Self>) -> Result<()> {
        Ok(())
    }

    fn headline(&self) -> String {
        let mut by_origin: BTreeMap<String, Vec<&str>> = BTreeMap::new();
        for (label, opening) in &self.inbound {
            by_origin.entry(opening.origin()).or_default().push(label);
        }
        let part =
            |(origin, labels): (String, Vec<&str>)| format!("{} from {origin}", labels.join(", "));
        let parts: Vec<String> = by_origin.into_iter().map(part).collect();
        if parts.is_empty() { "admits nothing".to_owned() } else { parts.join("; ") }
    }
}
