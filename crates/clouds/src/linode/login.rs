//! Finds a token, and the endpoint that it is for.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use ini::Ini;
use url::Url;

use crate::Environment;

const HOST: &str = "api.linode.com";
const MISSING: &str = "found no Linode credentials\n\
    help: set LINODE_TOKEN to a token from https://cloud.linode.com/profile/tokens, or run \
    `linode-cli configure`. To try cloudup without an account, add --sandbox";

pub(super) struct Login {
    pub token: String,
    pub base: Url,
}

pub(super) fn find(environment: &Environment) -> Result<Login> {
    let (token, origin) = match environment.first(&["LINODE_TOKEN", "LINODE_CLI_TOKEN"]) {
        Some(token) => (token.to_owned(), format!("https://{HOST}")),
        None => from_config(&config_path(environment).context(MISSING)?)?,
    };
    let mut base = environment.endpoint("LINODE_URL", &origin)?;
    if let Ok(mut path) = base.path_segments_mut() {
        path.pop_if_empty().push(environment.get("LINODE_API_VERSION").unwrap_or("v4"));
    }
    Ok(Login { token, base })
}

/// Where linode-cli looks, in its order.
fn config_path(environment: &Environment) -> Option<PathBuf> {
    let home = environment.first(&["HOME", "USERPROFILE"]).map(Path::new);
    let folder = environment.get("XDG_CONFIG_HOME").map(PathBuf::from);
    let folder = folder.or_else(|| Some(home?.join(".config")));
    let usual = [home.map(|home| home.join(".linode-cli")), folder.map(|it| it.join("linode-cli"))];
    let chosen = environment.get("LINODE_CLI_CONFIG").map(PathBuf::from);
    chosen.or_else(|| usual.into_iter().flatten().find(|path| path.exists()))
}

fn from_config(path: &Path) -> Result<(String, String)> {
    let place = path.display();
    let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {place}"))?;
    let config = Ini::load_from_str_noescape(&text)
        .map_err(|error| anyhow!("{place}:{}: not a linode-cli configuration", error.line))?;
    let user = config.get_from(Some("DEFAULT"), "default-user");
    let setting =
        |key| config.get_from(user, key).or_else(|| config.get_from(Some("DEFAULT"), key));
    let token =
        setting("token").with_context(|| format!("{place} has no token, so cloudup {MISSING}"))?;
    let (scheme, host) =
        (setting("api_scheme").unwrap_or("https"), setting("api_host").unwrap_or(HOST));
    Ok((token.to_owned(), format!("{scheme}://{host}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_token_comes_from_the_variable_or_else_from_the_clis_default_user() {
        let home = tempfile::tempdir().unwrap();
        let environment = Environment::default().with("HOME", home.path().to_str().unwrap());
        let missing = find(&environment).err().unwrap().to_string();
        assert!(missing.contains("LINODE_TOKEN") && missing.contains("--sandbox"), "{missing}");

        let config = "[DEFAULT]\r\ndefault-user = b\r\n\r\n[a]\r\ntoken = first\r\n\r\n\
                      [b]\r\ntoken = second\r\napi_host = 127.0.0.1:9\r\n";
        std::fs::create_dir(home.path().join(".config")).unwrap();
        std::fs::write(home.path().join(".config/linode-cli"), config).unwrap();
        let login = find(&environment).unwrap();
        assert_eq!((&*login.token, login.base.as_str()), ("second", "https://127.0.0.1:9/v4"));

        let login = find(&environment.with("LINODE_TOKEN", "third")).unwrap();
        assert_eq!((&*login.token, login.base.as_str()), ("third", "https://api.linode.com/v4"));
    }
}
