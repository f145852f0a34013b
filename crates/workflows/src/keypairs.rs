//! `get keypairs`: a cluster's keys, without anything secret.

use anyhow::Result;
use cloudup_engine::digest;
use cloudup_pki::Rotating;
use jiff::Timestamp;
use serde::Serialize;

use crate::{Session, access};

#[derive(Serialize)]
pub struct Keypair {
    pub name: &'static str,
    /// Of the public half. A join key has none.
    pub id: Option<String>,
    /// `primary`, `next` or `previous`.
    pub status: &'static str,
    pub expires: Option<Timestamp>,
}

pub async fn keypairs(session: &Session, cluster: &str) -> Result<Vec<Keypair>> {
    fn each<T>(keys: &Rotating<T>) -> impl Iterator<Item = (&'static str, &T)> {
        let all = [
            ("primary", Some(&keys.primary)),
            ("next", keys.next.as_ref()),
            ("previous", keys.previous.as_ref()),
        ];
        all.into_iter().filter_map(|(status, key)| Some((status, key?)))
    }
    let id = |public: &str| Some(format!("{:.16}", digest(public)));
    let state = session.read(cluster).await?;
    if !state.exists() {
        return Err(session.not_found(cluster));
    }
    let keyring = access::keyring(&state)?;
    let authorities = [
        ("kubernetes-ca", &keyring.kubernetes),
        ("front-proxy-ca", &keyring.front_proxy),
        ("etcd-ca", &keyring.etcd),
    ];
    let mut all = Vec::new();
    for (name, keys) in authorities {
        for (status, key) in each(keys) {
            all.push(Keypair {
                name,
                id: id(&key.certificate),
                status,
                expires: Some(key.expires()?),
            });
        }
    }
    let lasting = |name, id, status| Keypair { name, id, status, expires: None };
    all.extend(
        each(&keyring.service_account)
            .map(|(status, key)| lasting("service-account", id(&key.public), status)),
    );
    all.extend(each(&keyring.join).map(|(status, _)| lasting("join-token", None, status)));
    Ok(all)
}
