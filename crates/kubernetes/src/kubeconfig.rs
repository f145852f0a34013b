//! Adds one cluster to the user's kubeconfig, or takes it out.
//!
//! The file is edited as a plain tree, so that fields unknown to cloudup survive.

use std::{
    fs::{self, File},
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use cloudup_pki::Credential;
use serde_json::{Map, Value, json};
use tempfile::{NamedTempFile, TempPath};

use crate::client::TLS_NAME;

type Object = Map<String, Value>;

pub struct Entry {
    /// Names the cluster, the context and, with a credential, the user.
    pub name: String,
    pub server: String,
    /// False for an address that the API server's certificate may not list.
    pub server_is_certified: bool,
    pub authorities: String,
    pub user: User,
}

pub enum User {
    /// Keeps whichever user the context already has.
    Unchanged,
    Existing(String),
    Admin(Credential),
}

/// The file that kubectl would write: the first of `KUBECONFIG` that exists, else the last.
pub fn default_path(kubeconfig: Option<&str>, home: Option<&str>) -> Result<PathBuf> {
    let listed = std::env::split_paths(kubeconfig.unwrap_or_default());
    let listed: Vec<_> = listed.filter(|path| !path.as_os_str().is_empty()).collect();
    let chosen = listed.iter().find(|path| path.exists()).or(listed.last()).cloned();
    chosen
        .or_else(|| home.map(|home| Path::new(home).join(".kube/config")))
        .context("cannot tell where the kubeconfig is: set KUBECONFIG or HOME")
}

/// The cluster of the current context, if the file has one.
pub fn current_cluster(path: &Path) -> Option<String> {
    let config = parse(&fs::read_to_string(path).ok()?).ok()?;
    let current = config.get("current-context")?;
    let context = config.get("contexts")?.as_array()?.iter().find(|it| it["name"] == *current)?;
    context["context"]["cluster"].as_str().map(str::to_owned)
}

pub fn merge_into(path: &Path, entry: &Entry) -> Result<()> {
    rewrite(path, |old| merge(old, entry))
        .with_context(|| format!("cannot update {}", path.display()))
}

/// Takes out what an export added, and says whether it was there. The authorities tell the cluster
/// from another of its name.
pub fn remove_from(path: &Path, name: &str, authorities: &str) -> Result<bool> {
    let config = fs::read_to_string(path).ok().and_then(|text| parse(&text).ok());
    let is_ours = |it: &Value| {
        it["name"] == name && it["cluster"]["certificate-authority-data"] == encoded(authorities)
    };
    if !list(&mut config.unwrap_or_default(), "cluster")?.iter().any(is_ours) {
        return Ok(false);
    }
    rewrite(path, |old| remove(old, name))
        .with_context(|| format!("cannot take {name} out of {}", path.display()))?;
    Ok(true)
}

fn rewrite(path: &Path, edit: impl FnOnce(&str) -> Result<String>) -> Result<()> {
    // A link is followed, not replaced.
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().context("it is not a file")?;
    fs::create_dir_all(folder)?;
    let _lock = lock(&path)?;
    let old = match fs::read_to_string(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
        old => old?,
    };
    // Temporary files are readable only by their owner, as a kubeconfig should be.
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(edit(&old)?.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(&path)?;
    Ok(())
}

/// The lock that kubectl takes.
fn lock(path: &Path) -> Result<TempPath> {
    let lock = path.with_added_extension("lock");
    File::create_new(&lock).with_context(|| format!("cannot take the lock {}", lock.display()))?;
    Ok(TempPath::try_from_path(lock)?)
}

fn merge(old: &str, entry: &Entry) -> Result<String> {
    let mut config = parse(old)?;
    let name = entry.name.as_str();

    let cluster = named(&mut config, "cluster", name)?;
    for replaced in ["certificate-authority", "insecure-skip-tls-verify", "tls-server-name"] {
        cluster.remove(replaced);
    }
    cluster.insert("server".into(), json!(entry.server));
    cluster.insert("certificate-authority-data".into(), encoded(&entry.authorities));
    if !entry.server_is_certified {
        cluster.insert("tls-server-name".into(), json!(TLS_NAME));
    }

    let user = choose_user(&mut config, entry)?;
    let context = named(&mut config, "context", name)?;
    context.insert("cluster".into(), json!(name));
    context.extend(user.map(|user| ("user".into(), json!(user))));

    config.insert("current-context".into(), json!(name));
    config.entry("apiVersion").or_insert(json!("v1"));
    config.entry("kind").or_insert(json!("Config"));
    print(&config)
}

/// The cluster and the user stay while a context of the user's own refers to them.
fn remove(old: &str, name: &str) -> Result<String> {
    let mut config = parse(old)?;
    let contexts = list(&mut config, "context")?;
    contexts.retain(|it| it["name"] != name || it["context"]["cluster"] != name);
    let contexts = contexts.clone();
    for kind in ["cluster", "user"] {
        if contexts.iter().all(|it| it["context"][kind] != name) {
            list(&mut config, kind)?.retain(|it| it["name"] != name);
        }
    }
    if contexts.iter().all(|it| it["name"] != name) {
        config.retain(|key, value| key != "current-context" || value != name);
    }
    print(&config)
}

fn print(config: &Object) -> Result<String> {
    // kubectl cannot read a file in which a block of text starts with a tab.
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
    Ok(serde_saphyr::to_string_with_options(config, options)?)
}

fn parse(text: &str) -> Result<Object> {
    // The parser's own message is dropped, because it quotes lines that may hold credentials.
    let parsed: Option<Object> = serde_saphyr::from_str(text).map_err(|error| {
        let line = error.location().map(|at| format!(" at line {}", at.line()));
        anyhow!("it is not a valid kubeconfig{}", line.unwrap_or_default())
    })?;
    let config = parsed.unwrap_or_default();
    ensure!(config.get("kind").is_none_or(|kind| kind == "Config"), "it is not a kubeconfig");
    Ok(config)
}

fn choose_user<'a>(config: &mut Object, entry: &'a Entry) -> Result<Option<&'a str>> {
    match &entry.user {
        User::Unchanged => Ok(None),
        User::Existing(name) => {
            let exists = list(config, "user")?.iter().any(|user| user["name"] == **name);
            ensure!(exists, "it has no user named {name}");
            Ok(Some(name))
        }
        User::Admin(credential) => {
            *named(config, "user", &entry.name)? = Object::from_iter([
                ("client-certificate-data".into(), encoded(&credential.certificate)),
                ("client-key-data".into(), encoded(&credential.key)),
            ]);
            Ok(Some(&entry.name))
        }
    }
}

fn encoded(pem: &str) -> Value {
    json!(BASE64_STANDARD.encode(pem))
}

fn list<'a>(config: &'a mut Object, kind: &str) -> Result<&'a mut Vec<Value>> {
    let list = filled(config, &format!("{kind}s"), json!([]));
    list.as_array_mut().with_context(|| format!("its {kind}s are not a list"))
}

/// The body of the cluster, user or context with this name, added if it is missing.
fn named<'a>(config: &'a mut Object, kind: &str, name: &str) -> Result<&'a mut Object> {
    let list = list(config, kind)?;
    if !list.iter().any(|item| item["name"] == name) {
        list.push(json!({"name": name}));
    }
    let item = list.iter_mut().find(|item| item["name"] == name).and_then(Value::as_object_mut);
    item.and_then(|item| filled(item, kind, json!({})).as_object_mut())
        .with_context(|| format!("its {kind} {name} is not a mapping"))
}

/// kubectl writes an empty list as null.
fn filled<'a>(object: &'a mut Object, key: &str, empty: Value) -> &'a mut Value {
    let value = object.entry(key).or_insert(Value::Null);
    if value.is_null() {
        *value = empty;
    }
    value
}

#[cfg(test)]
mod tests {
    use super::*;

    const EXISTING: &str = "
kind: Config
current-context: other
x-note: kept
clusters:
- {name: other, cluster: {server: 'https://other', x-odd: '007'}}
- {name: mine, cluster: {server: 'https://old', proxy-url: 'socks5://p', certificate-authority: f}}
contexts:
- {name: mine, context: {cluster: mine, user: sso, namespace: shop}}
users:
- {name: sso, user: {exec: {command: login, args: ['yes', '1.10']}}}
";

    fn entry(user: User) -> Entry {
        let (name, server) = ("mine".into(), "https://new".into());
        Entry { name, server, server_is_certified: true, authorities: "CA".into(), user }
    }

    #[test]
    fn merging_changes_only_the_clusters_address_authority_and_current_context() {
        let mut expected = Value::from(parse(EXISTING).unwrap());
        expected["apiVersion"] = json!("v1");
        expected["current-context"] = json!("mine");
        expected["clusters"][1]["cluster"] = json!({
            "server": "https://new", "proxy-url": "socks5://p", "certificate-authority-data": "Q0E=",
        });
        let merged = merge(EXISTING, &entry(User::Unchanged)).unwrap();
        assert_eq!(Value::from(parse(&merged).unwrap()), expected);
    }

    #[test]
    fn empty_files_and_null_lists_are_filled_in() {
        for empty in ["", "# nothing\n", "clusters: null\ncontexts: null\nusers: null\n"] {
            let merged = parse(&merge(empty, &entry(User::Unchanged)).unwrap()).unwrap();
            assert_eq!(merged["contexts"][0]["context"]["cluster"], "mine");
        }
    }

    #[test]
    fn a_user_that_does_not_exist_is_refused() {
        assert!(merge(EXISTING, &entry(User::Existing("sso".into()))).is_ok());
        assert!(merge(EXISTING, &entry(User::Existing("nobody".into()))).is_err());
    }

    #[test]
    fn a_damaged_file_is_left_alone_and_not_quoted() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("config");
        fs::write(&path, "token: [hunter2").unwrap();
        let error = merge_into(&path, &entry(User::Unchanged)).unwrap_err();
        assert!(!format!("{error:#}").contains("hunter2"));
        assert_eq!(fs::read_to_string(&path).unwrap(), "token: [hunter2");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[cfg(unix)]
    #[test]
    fn a_link_stays_a_link_and_its_target_is_private() {
        use std::os::unix::fs::{PermissionsExt, symlink};
        let folder = tempfile::tempdir().unwrap();
        let (link, target) = (folder.path().join("link"), folder.path().join("target"));
        fs::write(&target, EXISTING).unwrap();
        symlink(&target, &link).unwrap();
        merge_into(&link, &entry(User::Unchanged)).unwrap();
        assert!(link.is_symlink());
        assert!(fs::read_to_string(&target).unwrap().contains("https://new"));
        assert_eq!(fs::metadata(&target).unwrap().permissions().mode() & 0o777, 0o600);
    }
}
