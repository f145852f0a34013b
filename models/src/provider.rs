//! What each cloud gives the workflows.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use async_trait::async_trait;
use cloudup_api::{Cloud, Config};
use cloudup_clouds::{Environment, Limiters};
use cloudup_engine::{Finder, Graph, Key, Snapshot};

use crate::{
    Context, Ledger, Scope,
    bootstrap::Access,
    pools::{Fleet, Machine},
};

/// A cloud's builders. These need no credentials.
pub trait Model: Sync {
    /// Where the manifests put resources, for the ledger.
    fn scope(&self, config: &Config) -> Scope;

    /// Adds the cloud's tasks. The control plane's cloud is built first, without `control_plane`.
    fn build(
        &self,
        context: &Context<'_>,
        control_plane: Option<&Access>,
        graph: &mut Graph,
    ) -> Result<Access>;

    /// Adds the tasks that need every cloud's machines, such as firewall rules between clouds.
    fn link(&self, _context: &Context<'_>, _all: &Access, _graph: &mut Graph) -> Result<()> {
        Ok(())
    }

    fn connect(&self, connection: &Connection<'_>, scope: &Scope) -> Result<Box<dyn Provider>>;
}

pub struct Connection<'a> {
    pub cluster: &'a str,
    pub ledger: &'a Ledger,
    /// Absent when the cluster is being deleted: that needs only the ledger, so that manifests
    /// which no longer validate cannot strand it. It may also no longer mention this cloud.
    pub config: Option<&'a Config>,
    pub environment: &'a Environment,
    /// Shared by all the clusters of one process.
    pub limiters: &'a Limiters,
}

/// One cluster's connection to one cloud.
#[async_trait]
pub trait Provider: Send + Sync {
    fn cloud(&self) -> Cloud;

    /// The account that the credentials have turned out to open, where manifests name none.
    fn login(&self) -> Option<&str> {
        None
    }

    /// Asks for every kind and fact. Each call reads the cloud afresh.
    fn find(&self, finder: &mut Finder);

    /// Asks for only what [`Provider::machines`] and [`Provider::fleets`] read. A roll polls this.
    fn find_machines(&self, finder: &mut Finder) {
        self.find(finder);
    }

    /// With those that are being deleted.
    fn machines(&self, snapshot: &Snapshot) -> Vec<Machine>;

    fn fleets(&self, _snapshot: &Snapshot) -> Vec<Fleet> {
        Vec::new()
    }

    /// Raises the fleet's target from whatever it is now, and returns once that can be seen.
    async fn grow(&self, _snapshot: &Snapshot, fleet: &Fleet, _by: u32) -> Result<()> {
        bail!("{} cannot be resized", fleet.resource)
    }

    /// Lowers the fleet's target by machines that the cloud has not managed to make, and returns by
    /// how many. A cloud that lists those as failed machines has none.
    async fn withdraw(&self, _fleet: &Fleet, _most: u32) -> Result<u32> {
        Ok(0)
    }

    /// Deletes exactly these machines and lowers the fleet's target by as many. May be repeated.
    async fn delete_machines(
        &self,
        _snapshot: &Snapshot,
        fleet: &Fleet,
        _machines: &[Machine],
    ) -> Result<()> {
        bail!("{} cannot delete chosen machines", fleet.resource)
    }

    /// A machine's SSH host keys as `type base64` lines: empty until it has published them, and
    /// `None` where the cloud cannot tell.
    async fn host_keys(&self, _machine: &Machine) -> Result<Option<Vec<String>>> {
        Ok(None)
    }

    /// Those of the resources just `written` that grew, and whose machines the cloud has since
    /// refused, each with its words. For a cloud whose writes end before it tries.
    async fn refused(
        &self,
        _before: &Snapshot,
        _graph: &Graph,
        _written: &BTreeSet<&Key>,
    ) -> Result<Vec<(Key, String)>> {
        Ok(Vec::new())
    }

    /// The cloud's own words on why a group's machines are not appearing.
    async fn group_errors(&self, _snapshot: &Snapshot, _group: &str) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}
