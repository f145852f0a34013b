use std::{path::PathBuf, process::ExitCode};

use anyhow::{Result, ensure};
use clap::Subcommand;
use cloudup_state::Location;
use cloudup_workflows::{Session, inventory::find_ids, open_store};

use crate::{
    globals::Globals,
    input::Input,
    output::{self, counted, listing::table},
    target::Target,
};

#[derive(Subcommand)]
pub enum State {
    /// Carry a cluster's manifests, history, keys and backups to another store
    #[command(after_help = "\
Example:
  cloudup state move my.k8s.local --state ~/.cloudup --to gs://my-bucket --yes")]
    Move {
        /// The cluster
        name: Option<String>,

        /// The new state store
        #[arg(long, value_name = "URL")]
        to: String,

        /// Move it
        #[arg(short, long)]
        yes: bool,
    },

    /// Encrypt a cluster's keys and backups to $CLOUDUP_AGE_RECIPIENTS, in place of any earlier ones
    #[command(after_help = "\
Example:
  CLOUDUP_AGE_RECIPIENTS=age1… cloudup state encrypt prod.example.com")]
    Encrypt {
        /// The cluster
        name: Option<String>,
    },

    /// Look in the clouds for a cluster whose state store is lost, and give its id
    #[command(after_help = "\
Example:
  cloudup state find -f cluster.yaml
  cloudup delete cluster -f cluster.yaml --lost-id ID --state /tmp/empty --yes")]
    Find {
        /// The cluster's manifests, which say where to look
        #[arg(
            short,
            long = "filename",
            value_name = "PATH",
            value_delimiter = ',',
            required = true
        )]
        files: Vec<PathBuf>,
    },
}

pub async fn run(what: &State, globals: &Globals) -> Result<ExitCode> {
    let input = match what {
        State::Move { name, .. } | State::Encrypt { name } => {
            Input::read(globals, name.as_deref(), &[])?
        }
        State::Find { files } => Input::read(globals, None, files)?,
    };
    // A lost store's configBase is of no use.
    let target = Target::open(globals, None).await?;
    let (session, cluster) = (&target.session, &input.cluster);
    let outcome = match what {
        State::Move { .. } if globals.sandbox => {
            Err(anyhow::anyhow!("a sandbox's clusters cannot leave it"))
        }
        State::Move { to, yes, .. } => move_to(session, cluster, to, *yes).await,
        State::Encrypt { .. } => encrypt(session, cluster).await,
        State::Find { .. } => find(session, &input).await,
    };
    target.close(outcome.map(|()| ExitCode::SUCCESS))
}

async fn move_to(session: &Session, name: &str, to: &str, yes: bool) -> Result<()> {
    let to = open_store(to.parse::<Location>()?, &session.environment)?;
    let cluster = session.require_store()?.cluster(name)?;
    let (from, there) = (cluster.store().location(), to.location());
    ensure!(!to.has_kops_cluster(name).await?, "kops has a cluster called {name} in {there}");
    if yes {
        cluster.move_to(&to, &session.lock_options("state move")).await?;
        output::note(format_args!(
            "Moved {name} to {there}. Use that for --state and configBase from now on."
        ));
        return Ok(());
    }
    let revisions = cloudup_workflows::history::revisions(session, name).await?.len();
    ensure!(
        !to.clusters().await?.iter().any(|it| it == name),
        "{there} already has a cluster called {name}"
    );
    output::result(format_args!(
        "{name} would move from {from} to {there}, with its keys, {} and {}.",
        counted(revisions, "revision"),
        counted(cluster.backups().await?.len(), "backup")
    ))?;
    output::note("This was a preview. Add --yes to move it.");
    Ok(())
}

async fn encrypt(session: &Session, cluster: &str) -> Result<()> {
    let count = session.require_store()?.recipients();
    ensure!(
        count > 0,
        "CLOUDUP_AGE_RECIPIENTS is not set\nhelp: set it to public keys from `age-keygen`, with commas between"
    );
    cloudup_workflows::history::revisions(session, cluster).await?;
    // Whoever takes the lock encrypts to the recipients that they name.
    session.lock(cluster, "state encrypt").await?.release().await?;
    output::note(format_args!(
        "The keys and backups of {cluster} are encrypted to {}.",
        counted(count, "recipient")
    ));
    Ok(())
}

async fn find(session: &Session, input: &Input) -> Result<()> {
    let cluster = &input.cluster;
    let ids = find_ids(session, cluster, &input.documents).await?;
    ensure!(
        !ids.is_empty(),
        "nothing in the manifests' clouds and regions belongs to a cluster called {cluster}"
    );
    table(
        ["CLUSTER", "ID", "RESOURCES"],
        ids.into_iter().map(|(id, count)| [cluster.clone(), id, count.to_string()]),
    )?;
    output::next_step(
        "To preview the deletion of what has an id",
        "delete cluster -f FILE --lost-id ID",
    );
    Ok(())
}
