use std::process::ExitCode;

use anyhow::Result;
use cloudup_api::reference;

use crate::output;

/// Describe a manifest field, or print the JSON Schema for editors
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  cloudup explain instancegroup.spec.gce
  cloudup explain -o json-schema > cloudup.schema.json")]
pub struct Args {
    /// A kind and a path in either API version, such as cluster.spec.subnets
    #[arg(required_unless_present = "output")]
    field: Option<String>,

    /// List all the fields below, without their descriptions
    #[arg(long)]
    recursive: bool,

    /// Describe every field of every kind
    #[arg(short, long, value_name = "FORMAT", conflicts_with_all = ["field", "recursive"])]
    output: Option<Format>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    JsonSchema,
    Markdown,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    match args.output {
        Some(Format::JsonSchema) => output::json(&reference::json_schema())?,
        Some(Format::Markdown) => output::result(reference::markdown())?,
        None => {
            let field = args.field.as_deref().unwrap_or_default();
            output::result(reference::explain(field, args.recursive)?)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
