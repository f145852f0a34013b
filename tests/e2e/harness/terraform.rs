use super::{Run, World, tool, tools};

/// Runs the real Terraform in the folder `infra`, against the world's clouds.
pub fn terraform(world: &World, arguments: &str) -> Run {
    let mirror = tools().join("terraform/plugins");
    let settings =
        format!("provider_installation {{\n  filesystem_mirror {{ path = {mirror:?} }}\n}}\n");
    let mut command = world.program(tool("terraform"));
    command
        .env("TF_CLI_CONFIG_FILE", world.write("terraformrc", settings))
        .env("CHECKPOINT_DISABLE", "1");
    let base = world.sandbox.url();
    command.env("GOOGLE_IAM_BETA_CUSTOM_ENDPOINT", format!("{base}/v1/"));
    command.env("GOOGLE_RESOURCE_MANAGER_V3_CUSTOM_ENDPOINT", format!("{base}/v3/"));
    Run::of(command.arg("-chdir=infra").args(arguments.split_whitespace()).arg("-no-color"))
}
