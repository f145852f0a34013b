//! The flags that narrow a command to some groups.

use cloudup_api::Role;

#[derive(Clone, clap::Args)]
pub struct Filter {
    /// Only these groups
    #[arg(long = "instance-group", alias = "ig", value_name = "GROUP", value_delimiter = ',')]
    pub groups: Vec<String>,

    /// Only groups with these roles
    #[arg(long = "instance-group-roles", aliases = ["role", "roles"], value_name = "ROLE")]
    #[arg(value_delimiter = ',', value_parser = role)]
    pub roles: Vec<Role>,
}

/// kops also takes plurals.
fn role(text: &str) -> Result<Role, String> {
    text.parse()
        .or_else(|error| text.strip_suffix(['s', 'S']).and_then(|it| it.parse().ok()).ok_or(error))
}
