use anyhow::Result;
use cloudup_workflows::{
    Session,
    instances::{Instance, Instances},
};

use crate::{
    commands::filter::Filter,
    output::{
        self,
        listing::{Format, table},
    },
};

/// A cluster's machines, why any is stale, and why any is missing
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  cloudup get instances prod.example.com --instance-group nodes")]
pub struct Args {
    /// The cluster
    pub name: Option<String>,

    #[command(flatten)]
    filter: Filter,
}

pub async fn print(args: &Args, session: &Session, cluster: &str, format: Format) -> Result<()> {
    let found = Instances::find(session, cluster, &args.filter.groups, &args.filter.roles).await?;
    found.shortfalls.iter().for_each(output::warning);
    if let Some(syntax) = format.syntax() {
        return output::manifests::print_value(&found.instances, syntax);
    }
    let header = [
        "NAME",
        "STATUS",
        "ROLE",
        "STATE",
        "INTERNAL-IP",
        "EXTERNAL-IP",
        "INSTANCE-GROUP",
        "MACHINE-TYPE",
        "ZONE",
        "CHANGED",
    ];
    table(header, found.instances.into_iter().map(row))
}

fn row(Instance { machine, role, status, changed }: Instance) -> [String; 10] {
    let address =
        |address: Option<std::net::IpAddr>| address.map(|it| it.to_string()).unwrap_or_default();
    [
        machine.name,
        format!("{status:?}"),
        role.unwrap_or_default().to_owned(),
        format!("{:?}", machine.state),
        address(machine.internal_address),
        address(machine.public_address),
        machine.group,
        machine.machine_type,
        machine.zone,
        changed.join("; "),
    ]
}
