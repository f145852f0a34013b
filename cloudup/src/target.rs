//! The clouds and the state store that a command works on.

use std::path::PathBuf;

use anyhow::{Context, Result};
use cloudup_clouds::{Environment, Limiters};
use cloudup_kubernetes::kubeconfig;
use cloudup_sandbox::{Options, Sandbox};
use cloudup_state::Location;
use cloudup_workflows::{Session, open_store};

use crate::{
    globals::Globals,
    input::{Input, variable},
    interrupt, output,
};

/// Variables that could lead a sandbox run to a real cloud.
const CLOUD_PREFIXES: [&str; 6] = ["GOOGLE_", "CLOUDSDK_", "GCE_", "LINODE_", "AZURE_", "ARM_"];

pub struct Target {
    pub session: Session,
    sandbox: Option<Sandbox>,
}

impl Target {
    /// For a command that does not change the clouds: it leaves no new sandbox behind.
    pub async fn open(globals: &Globals, input: Option<&Input>) -> Result<Self> {
        Self::open_to(globals, input, false).await
    }

    pub async fn open_to(globals: &Globals, input: Option<&Input>, apply: bool) -> Result<Self> {
        let mut location = named_store(globals)?;
        let mut environment = Environment::from_process();
        let mut sandbox = None;
        if globals.sandbox {
            let folder = sandbox_folder(location.as_ref())?;
            let directory = Some(folder.join("clouds")).filter(|clouds| apply || clouds.exists());
            let started = Sandbox::start(Options { directory, ..Options::default() }).await?;
            environment = confined(&environment, &started);
            location = Some(Location::Local(folder.join("state")));
            sandbox = Some(started);
        } else if location.is_none()
            && let Some(input) = input
            && let Some(base) = input.config_base()
        {
            let from_manifest = Location::from_config_base(base, &input.cluster);
            let store = from_manifest.context("cannot use configBase; give --state instead")?;
            output::hint::use_store(&store.to_string());
            location = Some(store);
        }
        let session = Session {
            store: location.map(|location| open_store(location, &environment)).transpose()?,
            environment,
            limiters: Limiters::default(),
            cloud_only: globals.cloudonly || globals.sandbox,
            api_server: globals.api_server.clone(),
            kubeconfig: globals.use_kubeconfig.then(|| default_kubeconfig(globals)).transpose()?,
            who: who(),
            lock_timeout: globals.lock_timeout,
            stop: interrupt::on_signal()?,
            remind: |text| output::note(output::printable(text)),
        };
        Ok(Self { session, sandbox })
    }

    /// Saves the sandbox, whatever the outcome.
    pub fn close<T>(self, outcome: Result<T>) -> Result<T> {
        let saved = self.sandbox.as_ref().map_or(Ok(()), Sandbox::flush);
        outcome.and_then(|value| saved.map(|()| value))
    }
}

/// The sandbox has its own, or its made-up cluster would overwrite a real one of the same name.
pub fn default_kubeconfig(globals: &Globals) -> Result<PathBuf> {
    if globals.sandbox {
        return Ok(sandbox_folder(named_store(globals)?.as_ref())?.join("kubeconfig"));
    }
    kubeconfig::default_path(variable("KUBECONFIG").as_deref(), variable("HOME").as_deref())
}

pub fn named_store(globals: &Globals) -> Result<Option<Location>> {
    let from_variables = || variable("CLOUDUP_STATE_STORE").or(variable("KOPS_STATE_STORE"));
    globals
        .state
        .clone()
        .or_else(from_variables)
        .or_else(from_kops_settings)
        .map(|text| text.parse())
        .transpose()
}

fn from_kops_settings() -> Option<String> {
    let home = std::env::home_dir()?;
    let mut files = [".kops.yaml", ".kops/config"].into_iter();
    let text = files.find_map(|file| std::fs::read_to_string(home.join(file)).ok())?;
    let settings: std::collections::BTreeMap<String, serde_json::Value> =
        serde_saphyr::from_str(&text).ok()?;
    let (_, store) =
        settings.iter().find(|(key, _)| key.eq_ignore_ascii_case("kops_state_store"))?;
    store.as_str().map(str::to_owned)
}

/// A sandbox's clusters are never among a store's real ones, and never in a bucket.
pub fn sandbox_folder(store: Option<&Location>) -> Result<PathBuf> {
    if let Some(Location::Local(folder)) = store {
        return Ok(folder.join("_sandbox"));
    }
    let default = || Some(std::env::home_dir()?.join(".local/state"));
    let home = variable("XDG_STATE_HOME").map(PathBuf::from).or_else(default);
    Ok(home.context("there is no home folder; give --state FOLDER")?.join("cloudup/sandbox"))
}

fn confined(environment: &Environment, sandbox: &Sandbox) -> Environment {
    let is_for_clouds = |name: &str| {
        CLOUD_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
            || name.to_ascii_uppercase().ends_with("_PROXY")
    };
    let others = environment.iter().filter(|(name, _)| !is_for_clouds(name));
    let others = others.map(|(name, value)| (name.to_owned(), value.to_owned()));
    others.chain(sandbox.variables()).collect()
}

fn who() -> String {
    let user = ["CLOUDUP_USER", "GITHUB_ACTOR", "GITLAB_USER_LOGIN", "USER", "LOGNAME"];
    user.into_iter().find_map(variable).unwrap_or_else(|| "unknown".to_owned())
}
