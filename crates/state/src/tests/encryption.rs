use age::pq::Identity;
use age::secrecy::ExposeSecret as _;
use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;
use crate::Cluster;

const SECRET: &[u8] = b"planted-private-key";

struct Pair {
    public: String,
    private: String,
}

fn pair() -> Pair {
    let identity = Identity::generate();
    Pair {
        public: identity.to_public().to_string(),
        private: identity.to_string().expose_secret().to_owned(),
    }
}

fn cluster(folder: &TempDir, variables: &[(&str, &str)]) -> Cluster {
    folder_with(folder, variables).cluster(NAME).unwrap()
}

async fn save(cluster: &Cluster, name: &str) {
    let writer = cluster.lock(&by("anyone")).await.unwrap();
    writer.save_secrets(&[(name, SECRET)]).await.unwrap();
    writer.save_backup(name, SECRET).await.unwrap();
}

async fn reads(cluster: &Cluster, name: &str) -> bool {
    let secret = cluster
        .read()
        .await
        .unwrap()
        .secrets
        .get(name)
        .is_ok_and(|found| secrecy::ExposeSecret::expose_secret(&found.unwrap()) == SECRET);
    assert_eq!(cluster.backup(name).await.is_ok_and(|found| found.unwrap() == SECRET), secret);
    secret
}

#[tokio::test]
async fn naming_recipients_encrypts_old_secrets_and_those_that_others_add_later() {
    let (folder, key) = (TempDir::new().unwrap(), pair());
    let keyless = cluster(&folder, &[]);
    save(&keyless, "before").await;
    save(&cluster(&folder, &[("CLOUDUP_AGE_RECIPIENTS", &key.public)]), "during").await;
    save(&keyless, "after").await;

    for (path, bytes) in files::all(folder.path()) {
        let text = String::from_utf8_lossy(&bytes);
        assert!(
            !text.contains("planted") && !text.contains(&BASE64_STANDARD.encode(SECRET)),
            "{path:?}"
        );
    }
    for name in ["before", "during", "after"] {
        assert!(!reads(&keyless, name).await);
        assert!(reads(&cluster(&folder, &[("CLOUDUP_AGE_KEY", &key.private)]), name).await);
    }
    let error = keyless.read().await.unwrap().secrets.get("after").unwrap_err();
    assert!(format!("{error:#}").contains("CLOUDUP_AGE_KEY_FILE"), "{error:#}");
}

#[tokio::test]
async fn changing_recipients_needs_a_current_key_and_shuts_out_the_old_one() {
    let (folder, old, new) = (TempDir::new().unwrap(), pair(), pair());
    save(&cluster(&folder, &[("CLOUDUP_AGE_RECIPIENTS", &old.public)]), "ca").await;
    let with_key = |key: &Pair| {
        cluster(
            &folder,
            &[("CLOUDUP_AGE_RECIPIENTS", &new.public), ("CLOUDUP_AGE_KEY", &key.private)],
        )
    };
    assert!(with_key(&new).lock(&by("stranger")).await.is_err());
    assert!(reads(&with_key(&old), "ca").await);

    with_key(&old).lock(&by("owner")).await.unwrap();
    assert!(reads(&with_key(&new), "ca").await);
    assert!(!reads(&with_key(&old), "ca").await);
}

#[test]
fn a_private_key_given_as_a_recipient_is_refused_and_not_repeated() {
    let private = pair().private;
    let opened = Store::open(
        Location::Local("unused".into()),
        &access(&[("CLOUDUP_AGE_RECIPIENTS", &private)]),
    );
    let error = format!("{:#}", opened.err().unwrap());
    assert!(error.contains("CLOUDUP_AGE_RECIPIENTS") && !error.contains(&private));
}
