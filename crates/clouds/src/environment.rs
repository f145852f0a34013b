//! The variables that choose credentials and endpoints.

use std::{collections::BTreeMap, fmt, sync::Arc};

use anyhow::{Context, Result, ensure};
use url::Url;

/// The process's variables, the sandbox's, or those of an operator's Secret. Clients read no
/// others, so one process can serve several accounts.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Environment(Arc<BTreeMap<String, String>>);

impl Environment {
    pub fn from_process() -> Self {
        // Google's metadata server is asked only where the firmware says that there is one.
        let firmware =
            std::fs::read_to_string("/sys/class/dmi/id/product_name").unwrap_or_default();
        let metadata = ("GCE_METADATA_HOST".to_owned(), "metadata.google.internal".to_owned());
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        firmware.starts_with("Google").then_some(metadata).into_iter().chain(variables).collect()
    }

    /// An empty variable counts as unset.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// The first of these variables that is set.
    pub fn first(&self, names: &[&str]) -> Option<&str> {
        names.iter().find_map(|name| self.get(name))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    #[must_use]
    pub fn with(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        Arc::make_mut(&mut self.0).insert(name.into(), value.into());
        self
    }

    /// The base URL in the variable `name`, or else `default`.
    pub fn endpoint(&self, name: &str, default: &str) -> Result<Url> {
        let url = Url::parse(self.get(name).unwrap_or(default));
        let url = url.with_context(|| format!("{name} must be a URL such as {default}"))?;
        ensure!(
            matches!(url.scheme(), "http" | "https"),
            "{name} must be an http or https URL such as {default}"
        );
        Ok(url)
    }
}

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Environment {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self(Arc::new(pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect()))
    }
}

// The values include tokens.
impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}
