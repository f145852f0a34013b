//! Service accounts, their roles, and secrets. Roles are granted member by member, so that other
//! people's entries in a policy stay.

use super::*;
use crate::gce::{account_user, secret};

impl Render for ServiceAccount {
    const TYPE: &str = "google_service_account";

    fn render(&self, name: &str, resource: Block, out: &Writer<'_>) -> Result<Vec<Block>> {
        let Self { display_name } = self;
        let account = resource.set("account_id", name).set("display_name", display_name);
        Ok(vec![account.set("description", out.identity.mark().written())])
    }
}

impl Render for ProjectBinding {
    const TYPE: &str = "google_project_iam_member";

    fn render(&self, name: &str, _resource: Block, out: &Writer<'_>) -> Result<Vec<Block>> {
        let Self { account, roles } = self;
        let member = out.attribute(account.key(), "member")?;
        let grant = |role: &String| {
            let grant = resource(Self::TYPE, &format!("{name}/{role}")).set("project", out.project);
            grant.set("role", role).set("member", member.clone())
        };
        Ok(roles.iter().map(grant).collect())
    }
}

impl Render for AccountUser {
    const TYPE: &str = "google_service_account_iam_member";

    fn render(&self, _name: &str, resource: Block, out: &Writer<'_>) -> Result<Vec<Block>> {
        let Self { account, user } = self;
        Ok(vec![
            resource
                .set("service_account_id", out.attribute(account.key(), "name")?)
                .set("role", account_user::ROLE)
                .set("member", out.attribute(user.key(), "member")?),
        ])
    }
}

impl Render for Secret {
    const TYPE: &str = "google_secret_manager_secret";

    fn render(&self, name: &str, own: Block, out: &Writer<'_>) -> Result<Vec<Block>> {
        let Self { value, readers } = self;
        let id = out.attribute(&Key::new(Self::KIND, name), "id")?;
        let mark = out.identity.mark().with(secret::VALUE, value.fingerprint());
        let mut blocks = vec![
            own.set("secret_id", name)
                .set("annotations", Value::map([(secret::MARK, mark.written())]))
                .with([Block::new("replication").with([Block::new("auto")])]),
            resource("google_secret_manager_secret_version", name)
                .set("secret", id.clone())
                .set("secret_data", out.text(value.text())?)
                .with([Block::new("lifecycle").set("create_before_destroy", true)]),
        ];
        for reader in readers {
            // Named for the reader, so that adding one does not revoke and grant the others.
            let grant = resource(
                "google_secret_manager_secret_iam_member",
                &format!("{name}/{:.8}", reader.fingerprint()),
            );
            let member = out.text(&Text::from("serviceAccount:").then(reader.clone()))?;
            blocks.push(
                grant
                    .set("secret_id", id.clone())
                    .set("role", secret::READER)
                    .set("member", member),
            );
        }
        Ok(blocks)
    }
}
