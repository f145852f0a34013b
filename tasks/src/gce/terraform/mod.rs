//! The tasks as resources of Terraform's Google provider.
//!
//! They carry cloudup's marks, so cloudup can go on to deliver the keys, resize and roll. Each task
//! is taken apart field by field, so that a new field cannot be left out unnoticed.

mod access;
mod compute;
mod machine;
mod network;

use std::{cell::RefCell, collections::BTreeMap};

use anyhow::{Context, Result, bail};
use cloudup_engine::{Graph, Key, Kind, Part, Ref, Text};
use cloudup_export::terraform::{Block, Module, Value, identifier};

use super::*;

const PROVIDER_VERSIONS: &str = "~> 7.33";

const MOST_INLINE: usize = 4;

/// Stands for a value in a mark, until it is replaced by an expression.
const HOLE: &str = "\u{e000}";

struct Writer<'a> {
    project: &'a str,
    identity: &'a Identity,
    /// The type and the name of each task's resource.
    addresses: BTreeMap<Key, (&'static str, String)>,
    secrets: RefCell<BTreeMap<String, String>>,
    scripts: RefCell<Vec<Block>>,
}

trait Render: Kind {
    const TYPE: &str;

    fn terraform_type(_name: &str) -> &'static str {
        Self::TYPE
    }

    fn terraform_name(&self, name: &str) -> String {
        identifier(name)
    }

    /// `resource` has its type and name, and nothing else.
    fn render(&self, name: &str, resource: Block, out: &Writer<'_>) -> Result<Vec<Block>>;
}

pub fn module(graph: &Graph, project: &str, identity: &Identity) -> Result<Module> {
    let mut out = Writer {
        project,
        identity,
        addresses: BTreeMap::new(),
        secrets: RefCell::default(),
        scripts: RefCell::default(),
    };
    let mut blocks = out.preamble();
    macro_rules! render {
        ($($kind:ty),*) => {
            $(out.name::<$kind>(graph);)*
            $(blocks.extend(out.render::<$kind>(graph)?);)*
        };
    }
    render!(
        Network,
        Subnet,
        Router,
        Firewall,
        ServiceAccount,
        ProjectBinding,
        AccountUser,
        Secret,
        Address,
        HealthCheck,
        InstanceGroup,
        BackendService,
        ForwardingRule,
        DnsRecord,
        Disk,
        Instance,
        GroupMember,
        Template,
        Mig
    );
    let is_left_out =
        |key: &&Key| key.kind().starts_with("gce.") && !out.addresses.contains_key(key);
    if let Some(key) = graph.keys().find(is_left_out) {
        bail!("Terraform's Google provider has nothing for {key}\nhelp: {DIRECT}");
    }
    blocks.extend(out.scripts.into_inner());
    Ok(Module { blocks, secrets: out.secrets.into_inner() })
}

const DIRECT: &str = "remove that from the manifests, or apply them without --target terraform";

fn resource(kind: &str, name: &str) -> Block {
    Block::new("resource").labelled(kind).labelled(&identifier(name))
}

impl Writer<'_> {
    fn preamble(&self) -> Vec<Block> {
        let google = Value::map([("source", "hashicorp/google"), ("version", PROVIDER_VERSIONS)]);
        let provider = Block::new("provider").labelled("google").set("project", self.project);
        vec![
            Block::new("terraform").with([Block::new("required_providers").set("google", google)]),
            provider.set("add_terraform_attribution_label", false),
        ]
    }

    fn name<T: Render>(&mut self, graph: &Graph) {
        for (name, task) in graph.tasks::<T>() {
            let address = (T::terraform_type(name), task.terraform_name(name));
            self.addresses.insert(Key::new(T::KIND, name), address);
        }
    }

    fn render<T: Render>(&self, graph: &Graph) -> Result<Vec<Block>> {
        let mut blocks = Vec::new();
        for (name, task) in graph.tasks::<T>() {
            let start = resource(T::terraform_type(name), &task.terraform_name(name));
            let rendered = task.render(name, start, self);
            blocks.extend(
                rendered
                    .with_context(|| format!("cannot write {}/{name} as Terraform", T::KIND))?,
            );
        }
        Ok(blocks)
    }

    /// The attributes that every resource of Compute Engine has.
    fn placed(&self, resource: Block, name: &str, description: impl Into<Value>) -> Block {
        let name = Name::parse(name);
        let location = if name.is_regional() { "region" } else { "zone" };
        let named = resource.set("name", name.short).set("project", name.project);
        named.set(location, name.location).set("description", description)
    }

    fn marked(&self, resource: Block, name: &str) -> Block {
        self.placed(resource, name, self.identity.mark().written())
    }

    fn attribute(&self, key: &Key, attribute: &str) -> Result<Value> {
        let (kind, name) =
            self.addresses.get(key).with_context(|| format!("{key} is not written"))?;
        Ok(Value::path(kind, &[name, attribute]))
    }

    /// A reference to a task's resource, or the path of one that someone else made.
    fn link<T: Resource>(&self, to: &Ref<T>) -> Value {
        let shared = |_| Name::parse(to.name()).path(self.project, T::COLLECTION).into();
        self.attribute(to.key(), "self_link").unwrap_or_else(shared)
    }

    fn text(&self, text: &Text) -> Result<Value> {
        self.lines(text).map(Value::joined)
    }

    /// A script goes at the end of the file, line by line, so that a change to it can be reviewed.
    fn script(&self, name: &str, text: &Text) -> Result<Value> {
        let (name, lines) = (identifier(name), self.lines(text)?);
        if lines.len() <= MOST_INLINE {
            return Ok(Value::joined(lines));
        }
        self.scripts.borrow_mut().push(Block::new("locals").set(&name, Value::list(lines)));
        Ok(Value::path("local", &[&name]).concatenated())
    }

    fn lines(&self, text: &Text) -> Result<Vec<Value>> {
        let mut parts = Vec::new();
        for part in text.parts() {
            match part {
                Part::Literal(text) | Part::Stock(text) => {
                    parts.extend(text.split_inclusive('\n').map(Value::from));
                }
                Part::Output { key, output } => parts.push(self.output(key, output)?),
                Part::Secret { name, .. } => {
                    let variable = identifier(name);
                    parts.push(Value::path("var", &[&variable]));
                    self.secrets.borrow_mut().insert(variable, name.clone());
                }
            }
        }
        Ok(parts)
    }

    fn texts<'t>(&self, texts: impl IntoIterator<Item = &'t Text>) -> Result<Value> {
        Ok(Value::list(texts.into_iter().map(|text| self.text(text)).collect::<Result<Vec<_>>>()?))
    }

    fn output(&self, key: &Key, output: &str) -> Result<Value> {
        let first = |list, name: &str| {
            Value::call("lookup", [Value::call("element", [list, 0_u32.into()]), name.into()])
        };
        let interfaces = || self.attribute(key, "network_interface");
        match (key.kind(), output) {
            (Address::KIND, "address") | (ServiceAccount::KIND, "email") => {
                self.attribute(key, output)
            }
            (Secret::KIND, _) => Secret::output(&self.identity.id, output)
                .map(Value::from)
                .with_context(|| format!("{key} has no {output}")),
            (Disk::KIND, "id") => self.attribute(key, "disk_id"),
            (Instance::KIND, "id") => self.attribute(key, "instance_id"),
            (Instance::KIND, "internal") => Ok(first(interfaces()?, "network_ip")),
            (Instance::KIND, "public") => {
                Ok(first(first(interfaces()?, "access_config"), "nat_ip"))
            }
            _ => bail!("Terraform cannot give the {output} of {key}"),
        }
    }
}
