//! What the control plane keeps in step: the groups' labels and taints, the lasting join token,
//! and the add-ons.

use std::collections::BTreeMap;

use anyhow::Result;
use async_trait::async_trait;
use cloudup_engine::{Found, Kind, Owner, Rule, Step, Text, WriteOnly, fields};
use cloudup_kubernetes::objects;
use serde_json::Value;

use super::{Link, Route, record::Applied};

/// The first four fields describe `document` for the plan.
pub struct Settings {
    pub network: BTreeMap<String, String>,
    pub nodes: BTreeMap<String, String>,
    pub addons: BTreeMap<String, String>,
    /// The revision of the lasting token, if any group joins with it.
    pub join_token: Option<u32>,
    /// JSON, as the control plane reads it.
    pub document: WriteOnly,
    pub route: Route,
}

fields!(Settings {
    network: Refuse("running pods and Services keep their addresses: make a new cluster"),
    nodes: Update,
    addons: Update,
    join_token: Update,
    document: AtCreation,
    route: AtCreation,
});

impl Settings {
    pub const NAME: &str = "kubernetes";
    /// A key of `network`, and its value when the user installs the pod network.
    pub const PLUGIN: &str = "networking";
    pub const OWN_PLUGIN: &str = "cni";

    async fn write(&self, step: &Step<'_, Self>, mut objects: Vec<Value>) -> Result<()> {
        let link = step.cloud;
        let keyring = link.keyring()?;
        let keys = keyring.join.trusted().filter(|_| self.join_token.is_some());
        let tokens: Vec<_> = keys.map(|key| key.lasting()).collect();
        let mut document: Value = serde_json::from_str(&step.resolve(self.document.text()).await?)?;
        document["joinTokens"] = tokens.iter().map(|token| token.id.as_str()).collect();
        objects.push(objects::settings(&document));
        objects.extend(tokens.iter().map(|token| objects::join_token(token, None)));
        link.write(step, &self.route, objects).await?;

        let applied = Applied {
            network: self.network.clone(),
            nodes: self.nodes.clone(),
            addons: self.addons.clone(),
            join_token: self.join_token,
        };
        link.edit(move |record| record.settings = Some(applied.clone())).await
    }
}

#[async_trait]
impl Kind for Settings {
    const KIND: &'static str = "cluster.Settings";
    const SECONDS: (u32, u32) = (1, 0);
    type Cloud = Link;
    type Live = ();

    async fn list(link: &Link) -> Result<Vec<Found<Self>>> {
        let found = |Applied { network, nodes, addons, join_token }| {
            let (document, route) = (WriteOnly::new(Text::default()), Route::default());
            let spec = Self { network, nodes, addons, join_token, document, route };
            Found::new(Self::NAME, spec, (), Owner::Ours)
        };
        Ok(link.record().settings.clone().map(found).into_iter().collect())
    }

    /// Administrators get their rights only here, so that an update never undoes a withdrawal.
    async fn create(&self, step: &Step<'_, Self>) -> Result<()> {
        self.write(step, vec![objects::admin_binding()]).await
    }

    async fn update(&self, _: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        self.write(step, Vec::new()).await
    }

    async fn delete(_: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        step.cloud.edit(|record| record.settings = None).await
    }

    /// A cluster that was made without a pod network may be given one.
    fn rule(&self, found: &Self, field: &str) -> Option<Rule> {
        let is_free = |key: &str, old: &str| key == Self::PLUGIN && old == Self::OWN_PLUGIN;
        let mut before = found.network.iter();
        let fits = before.all(|(key, old)| is_free(key, old) || self.network.get(key) == Some(old));
        (field == "network" && fits).then_some(Rule::Update)
    }

    fn headline(&self) -> String {
        let addons = self.addons.keys().map(String::as_str);
        ["node labels"].into_iter().chain(addons).collect::<Vec<_>>().join(", ")
    }
}
