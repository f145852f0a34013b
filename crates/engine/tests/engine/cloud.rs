use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::{Result, ensure};
use async_trait::async_trait;
use cloudup_engine::*;
use tokio_util::sync::CancellationToken;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Thing {
    pub needs: BTreeSet<Ref<Thing>>,
    pub size: u32,
    pub shape: u32,
    pub image: u32,
    pub region: u32,
    pub priority: Auto<u32>,
    pub labels: Labels,
    pub note: Text,
    pub user_data: Option<WriteOnly>,
    pub lock: Option<String>,
    pub seconds: u64,
    pub fails: bool,
}

fields!(Thing {
    needs: Update,
    size: Update,
    shape: Replace,
    image: Roll,
    region: Refuse("make a new one there"),
    priority: Update,
    labels: Update,
    note: Update,
    user_data: Update,
    lock: AtCreation,
    seconds: AtCreation,
    fails: AtCreation,
});

pub fn thing(needs: &[&str]) -> Thing {
    Thing { needs: needs.iter().map(|name| Ref::named(name)).collect(), ..Thing::default() }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stored {
    pub thing: Thing,
    pub foreign: bool,
    pub group: Option<String>,
    pub holds: Holds,
}

#[derive(Default)]
pub struct Cloud {
    pub things: Mutex<BTreeMap<String, Stored>>,
    pub log: Mutex<Vec<String>>,
    pub list_error: Option<&'static str>,
}

impl Cloud {
    pub fn with(things: impl IntoIterator<Item = (&'static str, Stored)>) -> Arc<Self> {
        let things = things.into_iter().map(|(name, it)| (name.to_owned(), it)).collect();
        Arc::new(Self { things: Mutex::new(things), ..Self::default() })
    }

    pub fn log(&self) -> Vec<String> {
        self.log.lock().unwrap().clone()
    }

    async fn write(&self, name: &str, thing: Thing) -> Result<String> {
        for need in &thing.needs {
            ensure!(self.things.lock().unwrap().contains_key(need.name()), "{need:?} is missing");
        }
        self.log.lock().unwrap().push(format!("start {name}"));
        tokio::time::sleep(Duration::from_secs(thing.seconds)).await;
        ensure!(!thing.fails, "out of stock");
        self.things.lock().unwrap().entry(name.to_owned()).or_default().thing = thing;
        self.log.lock().unwrap().push(format!("wrote {name}"));
        Ok(format!("address-of-{name}"))
    }
}

#[async_trait]
impl Kind for Thing {
    const KIND: &'static str = "test.Thing";
    const PHASE: Phase = Phase::Security;
    type Cloud = Cloud;
    type Live = String;

    async fn list(cloud: &Cloud) -> Result<Vec<Found<Self>>> {
        ensure!(cloud.list_error.is_none(), "{}", cloud.list_error.unwrap());
        let found = |(name, stored): (String, Stored)| {
            let owner = if stored.foreign { Owner::Foreign("kops".into()) } else { Owner::Ours };
            let found = Found::new(&name, stored.thing, format!("address-of-{name}"), owner);
            Found { holds: stored.holds, ..found.in_group(stored.group) }
        };
        Ok(cloud.things.lock().unwrap().clone().into_iter().map(found).collect())
    }

    async fn create(&self, step: &Step<'_, Self>) -> Result<String> {
        ensure!(!step.cloud.things.lock().unwrap().contains_key(step.name), "already exists");
        let note = step.resolve(&self.note).await?.into();
        step.cloud.write(step.name, Thing { note, ..self.clone() }).await
    }

    async fn update(&self, found: &Found<Self>, step: &Step<'_, Self>) -> Result<String> {
        let labels = Labels(step.labels(&self.labels, &found.spec.labels));
        let note = step.resolve(&self.note).await?.into();
        step.cloud.write(step.name, Thing { labels, note, ..self.clone() }).await
    }

    async fn delete(_: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let mut things = step.cloud.things.lock().unwrap();
        let this = Ref::named(step.name);
        ensure!(things.values().all(|other| !other.thing.needs.contains(&this)), "in use");
        things.remove(step.name);
        step.cloud.log.lock().unwrap().push(format!("deleted {}", step.name));
        Ok(())
    }

    fn output(live: &String, _: &str) -> Option<String> {
        Some(live.clone())
    }

    fn lock_key(&self) -> Option<String> {
        self.lock.clone()
    }

    fn usage(&self, _: &Lookup<'_>) -> Usage {
        Usage { machines: self.size.into(), ..Usage::default() }
    }
}

pub fn ours(thing: Thing) -> Stored {
    Stored { thing, ..Stored::default() }
}

pub fn graph(things: impl IntoIterator<Item = (&'static str, Thing)>) -> Graph {
    let mut graph = Graph::default();
    for (name, thing) in things {
        graph.add(name, thing);
    }
    graph
}

pub async fn find(cloud: &Arc<Cloud>, lifecycles: &Lifecycles) -> Result<Snapshot> {
    let mut finder = Finder::default();
    finder.kind::<Thing>(cloud);
    finder.run(lifecycles, |error| error.to_string() == "denied").await
}

pub async fn preview(cloud: &Arc<Cloud>, graph: &Graph, options: &PlanOptions) -> Result<Plan> {
    Ok(plan(graph, &find(cloud, &options.lifecycles).await?, options)?)
}

pub fn apply_options() -> ApplyOptions<'static> {
    let (stop, abort) = (CancellationToken::new(), CancellationToken::new());
    ApplyOptions { secrets: &NoSecrets, concurrency: 100, stop, abort }
}

pub async fn update(cloud: &Arc<Cloud>, graph: &Graph, options: &PlanOptions) -> Report {
    let snapshot = find(cloud, &options.lifecycles).await.unwrap();
    let plan = plan(graph, &snapshot, options).unwrap();
    apply(&plan, graph, &snapshot, apply_options(), |_| {}).await
}

pub fn actions(plan: &Plan) -> Vec<String> {
    plan.changes.iter().map(|change| format!("{:?} {}", change.action, change.name)).collect()
}
