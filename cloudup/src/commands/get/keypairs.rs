use anyhow::Result;
use cloudup_workflows::{
    Session,
    keypairs::{Keypair, keypairs},
};

use crate::output::{
    self,
    listing::{Format, table},
};

pub async fn print(session: &Session, cluster: &str, format: Format) -> Result<()> {
    let keypairs = keypairs(session, cluster).await?;
    if let Some(syntax) = format.syntax() {
        return output::manifests::print_value(&keypairs, syntax);
    }
    let row = |Keypair { name, id, status, expires }| {
        let expires = expires.map(|at| at.strftime("%F").to_string());
        [
            String::from(name),
            id.unwrap_or_default(),
            String::from(status),
            expires.unwrap_or_default(),
        ]
    };
    table(["NAME", "ID", "STATUS", "EXPIRES"], keypairs.into_iter().map(row))
}
