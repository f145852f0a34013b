use std::{io::IsTerminal, process::ExitCode};

use anyhow::{Result, bail};
use cloudup_api::{ApiVersion, Cloud, Config, GroupSpec, Kind, Manifest, Role, Source, Spec};
use cloudup_workflows::{
    Session,
    manifests::parse_stored,
    stored::{self, Expect},
};
use itertools::Itertools;

use crate::{
    commands::{
        edit::Fields,
        editor,
        store::{self, DryRun},
    },
    globals::Globals,
    input::Input,
    target::Target,
};

/// Store a new group of machines
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  cloudup create ig batch --name prod.example.com
  cloudup create ig batch --name prod.example.com --edit=false \\
    --set spec.machineType=n2-standard-8")]
pub struct Args {
    /// The group's name
    group: String,

    /// node, control-plane or bastion
    #[arg(long, default_value = "node")]
    role: Role,

    /// One of the cluster's subnets. Default: that of the first group with this role
    #[arg(long)]
    subnet: Option<String>,

    /// Default: the zones that the subnet's groups use
    #[arg(long = "zone", value_name = "ZONE", value_delimiter = ',')]
    zones: Vec<String>,

    /// Open the manifest in an editor first. Default: true on a terminal
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true")]
    edit: Option<bool>,

    #[command(flatten)]
    dry_run: DryRun,

    #[command(flatten)]
    fields: Fields,
}

pub async fn run(args: &Args, globals: &Globals) -> Result<ExitCode> {
    let input = Input::read(globals, None, &[])?;
    let target = Target::open(globals, Some(&input)).await?;
    let outcome = create(args, &target.session, &input.cluster).await;
    target.close(outcome)
}

async fn create(args: &Args, session: &Session, cluster: &str) -> Result<ExitCode> {
    let state = session.read(cluster).await?;
    stored::find(session, cluster, &state, Kind::Cluster, cluster)?;
    let config = cloudup_api::resolve(&parse_stored(state.manifests())?)?;
    let spec = Spec::InstanceGroup(Box::new(spec(args, &config)?));
    let manifest = Manifest { name: args.group.clone(), cluster: Some(cluster.to_owned()), spec };
    let name = format!("new InstanceGroup/{}", args.group);
    let document = editor::one_document(Source::new(name, manifest.to_yaml(ApiVersion::V1Alpha2)))?;
    let document = args.fields.apply(&document)?;
    if args.dry_run.is_set() {
        return args.dry_run.print(&[document]);
    }
    let save = async |document| {
        let put = |state: &_| stored::put(state, &[document], Expect::Absent);
        stored::change(session, cluster, &format!("create instancegroup {}", args.group), put).await
    };
    stored::put(&state, std::slice::from_ref(&document), Expect::Absent)?;
    let warnings = match args.edit.unwrap_or_else(|| std::io::stdin().is_terminal()) {
        true => editor::edit(&document.text, document.kind, &document.name, save).await?,
        false => save(document).await?,
    };
    Ok(store::announce(&warnings))
}

fn spec(args: &Args, config: &Config) -> Result<GroupSpec> {
    let usual = config.groups_with(args.role).next().map(|group| &group.subnet);
    let subnet = args.subnet.as_ref().or(usual).or(config.subnets.first().map(|it| &it.name));
    let Some(subnet) = subnet.and_then(|name| config.subnet(name)) else {
        let known = config.subnets.iter().map(|subnet| &subnet.name).join(", ");
        bail!("the cluster has no such subnet\nhelp: give --subnet one of {known}")
    };
    let neighbours = config.groups.iter().filter(|group| group.region == subnet.region);
    let zones = neighbours.flat_map(|group| group.zones.clone()).sorted().dedup();
    let size = if args.role == Role::Node { 2 } else { 1 };
    let zones = match (args.zones.as_slice(), subnet.cloud, args.role) {
        ([], Cloud::Linode, _) => Vec::new(),
        ([], _, Role::Node) => zones.collect(),
        ([], ..) => zones.take(1).collect(),
        (given, ..) => given.to_vec(),
    };
    Ok(GroupSpec {
        role: Some(args.role),
        min_size: Some(size),
        max_size: Some(size),
        subnets: vec![subnet.name.clone()],
        zones,
        ..GroupSpec::default()
    })
}
