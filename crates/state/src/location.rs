use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, bail, ensure};
use object_store::path::Path;
use url::Url;

/// Where a state store is. It prints as a value for `--state`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    Local(PathBuf),
    Gcs { bucket: String, prefix: Path },
    S3 { bucket: String, prefix: Path },
    Linode { bucket: String, prefix: Path },
    Azure { account: String, container: String, prefix: Path },
}

const FORMS: &str = "use a path, file://PATH, gs://BUCKET, s3://BUCKET, linode://BUCKET or azureblob://ACCOUNT/CONTAINER";

impl Location {
    /// The store that a manifest's `configBase`, `<store>/<cluster>`, lies in.
    pub fn from_config_base(config_base: &str, cluster: &str) -> Result<Self> {
        let base = config_base.trim_end_matches('/');
        let store =
            base.strip_suffix(&format!("/{cluster}")).filter(|store| !store.ends_with(":/"));
        store.and_then(|store| store.parse().ok()).map_or_else(|| base.parse(), Ok)
    }
}

impl FromStr for Location {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        ensure!(!text.is_empty(), "the state store's name is empty\nhelp: {FORMS}");
        let Some((scheme, rest)) = text.split_once("://") else {
            return local(text);
        };
        if scheme == "file" {
            // As in kops, `file://state` is the relative path `state`.
            let absolute = Url::parse(text).ok().and_then(|url| url.to_file_path().ok());
            return absolute.map_or_else(|| local(rest), |path| Ok(Self::Local(path)));
        }
        // The URL is not repeated, because these parts would hold credentials.
        ensure!(
            !rest.contains(['@', '?', '#']),
            "a state store's URL cannot hold credentials or a query\nhelp: pass credentials in environment variables"
        );
        remote(scheme, rest).with_context(|| format!("{text:?} is not a state store"))
    }
}

fn local(path: &str) -> Result<Location> {
    ensure!(
        !path.starts_with('~'),
        "the shell did not expand ~ in the state store {path:?}\nhelp: write $HOME"
    );
    Ok(Location::Local(
        std::path::absolute(path).with_context(|| format!("{path:?} is not a state store"))?,
    ))
}

fn remote(scheme: &str, rest: &str) -> Result<Location> {
    let prefix =
        |text| Path::parse(text).map_err(|_| anyhow!("its folder has an empty, `.` or `..` part"));
    let (bucket, rest) = first_part(rest)?;
    Ok(match scheme {
        "gs" => Location::Gcs { bucket, prefix: prefix(rest)? },
        "s3" => Location::S3 { bucket, prefix: prefix(rest)? },
        "linode" => Location::Linode { bucket, prefix: prefix(rest)? },
        "azureblob" => {
            let (container, rest) = first_part(rest)?;
            Location::Azure { account: bucket, container, prefix: prefix(rest)? }
        }
        _ => bail!("cloudup has no {scheme}:// store\nhelp: {FORMS}"),
    })
}

fn first_part(text: &str) -> Result<(String, &str)> {
    let (name, rest) = text.split_once('/').unwrap_or((text, ""));
    ensure!(
        crate::layout::is_name(name),
        "its bucket or container is missing or misspelt\nhelp: {FORMS}"
    );
    Ok((name.to_owned(), rest))
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let url = match self {
            Self::Local(path) => return path.display().fmt(f),
            Self::Gcs { bucket, prefix } => format!("gs://{bucket}/{prefix}"),
            Self::S3 { bucket, prefix } => format!("s3://{bucket}/{prefix}"),
            Self::Linode { bucket, prefix } => format!("linode://{bucket}/{prefix}"),
            Self::Azure { account, container, prefix } => {
                format!("azureblob://{account}/{container}/{prefix}")
            }
        };
        f.write_str(url.trim_end_matches('/'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_prints_as_it_was_written() {
        for url in
            ["/srv/state", "gs://b", "gs://b/x/y", "s3://b/x", "linode://b", "azureblob://a/c/x"]
        {
            assert_eq!(url.parse::<Location>().unwrap().to_string(), url);
            assert_eq!(format!("{url}/").parse::<Location>().unwrap(), url.parse().unwrap());
        }
        assert_eq!(
            "file:///srv/my%20state".parse::<Location>().unwrap().to_string(),
            "/srv/my state"
        );
    }

    #[test]
    fn malformed_stores_are_refused_without_echoing_credentials() {
        for url in [
            "",
            "~/state",
            "gs://",
            "gs://b/../c",
            "azureblob://a",
            "memfs://x",
            "s3://k:hunter2@b",
            "azureblob://a/c?sig=hunter2",
        ] {
            let error = format!("{:#}", url.parse::<Location>().unwrap_err());
            assert!(!error.contains("hunter2"), "{error}");
        }
    }

    #[test]
    fn config_base_names_the_store_above_the_cluster() {
        let store = |base| Location::from_config_base(base, "a.example").unwrap().to_string();
        assert_eq!(store("gs://b/team/a.example/"), "gs://b/team");
        assert_eq!(store("gs://b/team"), "gs://b/team");
        assert_eq!(store("gs://a.example"), "gs://a.example");
    }
}
