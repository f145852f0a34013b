use anyhow::Result;
use async_trait::async_trait;
use cloudup_clouds::gce::text;
use cloudup_engine::{Found, Kind, Step, fields};
use serde_json::{Value, json};

use super::{
    Project, Resource,
    resource::{Lists, Target, number},
};

/// An HTTPS probe.
pub struct HealthCheck {
    pub port: u16,
    pub path: String,
}

fields!(HealthCheck { port: Update, path: Update });

impl HealthCheck {
    fn body(&self) -> Value {
        json!({"type": "HTTPS", "httpsHealthCheck": {"port": self.port, "requestPath": self.path}})
    }
}

impl Resource for HealthCheck {
    const COLLECTION: &'static str = "healthChecks";
    const FIELDS: &'static str = "httpsHealthCheck";

    fn read(_project: &Project, item: &Value) -> (Self, ()) {
        let probe = &item["httpsHealthCheck"];
        let port = number(&probe["port"]).unwrap_or_default();
        (Self { port, path: text(&probe["requestPath"]).to_owned() }, ())
    }
}

#[async_trait]
impl Kind for HealthCheck {
    const KIND: &'static str = "gce.HealthCheck";
    const SECONDS: (u32, u32) = (3, 3);
    type Cloud = Project;
    type Live = ();

    async fn list(project: &Project) -> Result<Vec<Found<Self>>> {
        project.find(Lists::Regional).await
    }

    async fn create(&self, step: &Step<'_, Self>) -> Result<()> {
        Target::of(step).insert(self.body()).await.map(drop)
    }

    async fn update(&self, _found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        Target::of(step).put(self.body()).await
    }

    async fn delete(_found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        Target::of(step).delete().await
    }

    fn headline(&self) -> String {
        format!("https :{}{}", self.port, self.path)
    }
}
