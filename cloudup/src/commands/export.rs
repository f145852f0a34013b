use std::{path::PathBuf, process::ExitCode, time::Duration};

use anyhow::Result;
use clap::Subcommand;
use cloudup_kubernetes::kubeconfig::{self, User};
use cloudup_workflows::{
    Session,
    running::{Identity, Running},
};

use crate::{
    globals::{Globals, duration},
    input::Input,
    output,
    target::{Target, default_kubeconfig},
};

#[derive(Subcommand)]
pub enum Export {
    #[command(alias = "kubecfg")]
    Kubeconfig(Args),
}

/// Add a cluster to your kubeconfig, and make it the current context
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  cloudup export kubeconfig prod.example.com --admin
  cloudup export kubeconfig --all --admin=1h --kubeconfig team.yaml")]
pub struct Args {
    /// The cluster
    name: Option<String>,

    /// Every cluster in the state store
    #[arg(long, conflicts_with = "name")]
    all: bool,

    #[command(flatten)]
    login: Login,

    /// Use an address inside the cluster's network
    #[arg(long)]
    internal: bool,
}

#[derive(Clone, clap::Args)]
pub struct Login {
    /// Put an administrator's certificate in your kubeconfig, valid for this long [default: 18h]
    #[arg(long, value_name = "LIFETIME", value_parser = duration)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "18h")]
    admin: Option<Duration>,

    /// Sign in as this user, who is already in your kubeconfig
    #[arg(long, conflicts_with = "admin")]
    user: Option<String>,

    /// The kubeconfig to write. Default: as kubectl chooses, or with --sandbox the sandbox's own
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
}

pub async fn run(Export::Kubeconfig(args): &Export, globals: &Globals) -> Result<ExitCode> {
    let input = (!args.all).then(|| Input::read(globals, args.name.as_deref(), &[])).transpose()?;
    let target = Target::open(globals, input.as_ref()).await?;
    let export = async {
        let clusters = match input {
            Some(input) => vec![input.cluster],
            None => target.session.require_store()?.clusters().await?,
        };
        for cluster in clusters {
            args.login.export(globals, &target.session, &cluster, args.internal).await?;
        }
        Ok(ExitCode::SUCCESS)
    };
    let outcome = export.await;
    target.close(outcome)
}

impl Login {
    pub fn is_wanted(&self) -> bool {
        self.admin.is_some() || self.user.is_some() || self.kubeconfig.is_some()
    }

    pub async fn export(
        &self,
        globals: &Globals,
        session: &Session,
        cluster: &str,
        internal: bool,
    ) -> Result<()> {
        let named = self.user.clone().map(Identity::User);
        let identity = self.admin.map(Identity::Admin).or(named).unwrap_or(Identity::Unchanged);
        let entry =
            Running::read(session, cluster).await?.kubeconfig(session, &identity, internal)?;
        let path = self.kubeconfig.clone().map_or_else(|| default_kubeconfig(globals), Ok)?;
        kubeconfig::merge_into(&path, &entry)?;
        let credential = match &entry.user {
            User::Admin(it) => format!("Its certificate expires at {:.0}.", it.expires),
            User::Existing(name) => format!("It signs in as {name}."),
            User::Unchanged => "No credential was written; add --admin for one.".into(),
        };
        output::note(format_args!(
            "The current context of {} is now {cluster}.\n{credential}",
            path.display()
        ));
        Ok(())
    }
}
