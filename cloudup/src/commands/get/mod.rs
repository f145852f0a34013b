//! `get`: what the store and the clouds hold.

mod instances;
mod keypairs;
mod tables;

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Subcommand;
use cloudup_api::Kind;
use cloudup_workflows::{
    Session,
    listing::{Entry, Listing},
};
use itertools::Itertools;

use crate::{
    globals::Globals,
    input::Input,
    output::{self, listing::Format},
    target::Target,
};

/// Show clusters, groups and machines, also those that kops keeps in the store
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  cloudup get clusters
  cloudup get all prod.example.com -o yaml > cluster.yaml")]
pub struct Args {
    #[command(subcommand)]
    what: Option<What>,

    /// The cluster, as for `get all`
    name: Option<String>,

    /// How to print
    #[arg(
        short = 'o',
        long = "output",
        value_name = "FORMAT",
        default_value = "table",
        global = true
    )]
    format: Format,
}

#[derive(Subcommand)]
enum What {
    /// The clusters in the state store
    #[command(alias = "cluster", after_help = "Example:\n  cloudup get clusters")]
    Clusters {
        /// Default: all of them
        names: Vec<String>,
    },

    /// A cluster's groups
    #[command(visible_alias = "ig", alias = "instancegroup")]
    #[command(after_help = "Example:\n  cloudup get ig --name prod.example.com")]
    Instancegroups {
        /// Default: all of them
        groups: Vec<String>,
    },

    #[command(aliases = ["instance", "machines", "nodes"])]
    Instances(instances::Args),

    /// A cluster's certificate authorities and keys, and when they expire
    #[command(alias = "keypair", after_help = "Example:\n  cloudup get keypairs prod.example.com")]
    Keypairs {
        /// The cluster
        name: Option<String>,
    },

    /// A cluster's SSH public keys
    #[command(aliases = ["sshpublickey", "ssh"])]
    #[command(after_help = "Example:\n  cloudup get sshpublickeys prod.example.com")]
    Sshpublickeys {
        /// The cluster
        name: Option<String>,
    },

    /// All of a cluster's manifests
    #[command(after_help = "Example:\n  cloudup get all prod.example.com -o yaml")]
    All {
        /// The cluster
        name: Option<String>,
    },
}

pub async fn run(args: &Args, globals: &Globals) -> Result<ExitCode> {
    if let Some(refusal) =
        args.name.as_ref().and_then(|word| crate::kops_flags::refusal(&["get"], word))
    {
        anyhow::bail!(refusal);
    }
    let target = Target::open(globals, None).await?;
    let outcome = get(args, globals, &target.session).await;
    target.close(outcome.map(|()| ExitCode::SUCCESS))
}

async fn get(args: &Args, globals: &Globals, session: &Session) -> Result<()> {
    let cluster = |name: &Option<String>| {
        anyhow::Ok(Input::read(globals, name.as_deref().or(args.name.as_deref()), &[])?.cluster)
    };
    let (name, kinds): (_, &[Kind]) = match &args.what {
        Some(What::Clusters { names }) => {
            let names = names.iter().chain(&globals.name).unique().collect_vec();
            return print(&clusters(session, &names).await?, &[Kind::Cluster], args.format);
        }
        Some(What::Instances(what)) => {
            return instances::print(what, session, &cluster(&what.name)?, args.format).await;
        }
        Some(What::Keypairs { name }) => {
            return keypairs::print(session, &cluster(name)?, args.format).await;
        }
        Some(What::Instancegroups { groups }) => {
            let mut listing = Listing::read(session, &cluster(&None)?).await?;
            keep_groups(&mut listing, groups)?;
            return print(&[listing], &[Kind::InstanceGroup], args.format);
        }
        Some(What::Sshpublickeys { name }) => (name, &[Kind::SshCredential]),
        Some(What::All { name }) => (name, &Kind::ALL),
        None => (&None, &Kind::ALL),
    };
    print(&[Listing::read(session, &cluster(name)?).await?], kinds, args.format)
}

async fn clusters(session: &Session, names: &[&String]) -> Result<Vec<Listing>> {
    let mut listings = Vec::new();
    for name in names {
        listings.push(Listing::read(session, name).await?);
    }
    if names.is_empty() {
        listings = Listing::all(session).await?;
        // As in kops, this is an error: scripts use it to decide whether to create a cluster.
        ensure!(
            !listings.is_empty(),
            "there are no clusters in {}\nhelp: `cloudup create cluster` makes one, and --state chooses another store",
            session.require_store()?.location()
        );
    }
    Ok(listings)
}

fn keep_groups(listing: &mut Listing, names: &[String]) -> Result<()> {
    let known = listing.of_kind(Kind::InstanceGroup).map(|entry| &entry.name).collect_vec();
    for name in names {
        ensure!(
            known.contains(&name),
            "{} has no InstanceGroup {name}\nhelp: it has {}",
            listing.name,
            known.iter().take(20).join(", ")
        );
    }
    listing.entries.retain(|entry| names.is_empty() || names.contains(&entry.name));
    Ok(())
}

fn print(listings: &[Listing], kinds: &[Kind], format: Format) -> Result<()> {
    if let Some(syntax) = format.syntax() {
        let entries = listings.iter().flat_map(|listing| &listing.entries);
        let entries: Vec<&Entry> = entries.filter(|entry| kinds.contains(&entry.kind)).collect();
        return output::manifests::print(&entries, syntax);
    }
    for (index, kind) in kinds.iter().enumerate() {
        if index > 0 {
            if listings.iter().all(|listing| listing.of_kind(*kind).next().is_none()) {
                continue;
            }
            output::result("")?;
        }
        tables::print(listings, *kind)?;
    }
    Ok(())
}
