use std::process::ExitCode;

use anyhow::Result;
use cloudup_engine::Plan;
use cloudup_export::Picture;
use cloudup_workflows::{Session, update::Request};

use crate::{
    globals::Globals,
    input::{Input, Subject},
    output,
    target::Target,
};

/// Draw what `update cluster` would do, with its critical path
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  cloudup graph -f cluster.yaml > plan.svg
  cloudup graph -f cluster.yaml -o mermaid")]
pub struct Args {
    #[command(flatten)]
    subject: Subject,

    /// The picture's format
    #[arg(short, long, value_name = "FORMAT", default_value = "svg")]
    output: Format,

    /// Draw the plan of `update cluster --prune`
    #[arg(long)]
    prune: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Svg,
    Dot,
    Mermaid,
}

pub async fn run(args: &Args, globals: &Globals) -> Result<ExitCode> {
    let input = Input::read(globals, args.subject.name.as_deref(), &args.subject.files)?;
    let target = Target::open_to(globals, Some(&input), false).await?;
    let request = Request {
        cluster: input.cluster,
        documents: input.documents,
        prune: args.prune,
        ..Request::default()
    };
    let plan = plan(&target.session, &request).await;
    let picture = Picture::new(&request.cluster, &target.close(plan)?);
    output::result(match args.output {
        Format::Svg => picture.svg(),
        Format::Dot => picture.dot(),
        Format::Mermaid => picture.mermaid(),
    })?;
    Ok(ExitCode::SUCCESS)
}

async fn plan(session: &Session, request: &Request) -> Result<Plan> {
    let state = session.read(&request.cluster).await?;
    Ok(super::update::intent(session, request, &state, false)?.plan(session).await?.plan)
}
