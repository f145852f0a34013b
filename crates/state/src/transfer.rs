//! Moving a cluster to another store.
//!
//! The old store is closed before the new one is opened, so the cluster is never live in both, and
//! a move that stops is finished by running it again. The old store keeps a note of where it went.

use anyhow::{Result, ensure};

use crate::cluster::Head;
use crate::{Backups, Cluster, LockOptions, Store, Writer, layout};

impl Cluster {
    /// Carries the manifests, history, ledger, secrets and backups. Needs no age key.
    pub async fn move_to(&self, store: &Store, options: &LockOptions) -> Result<()> {
        ensure!(
            store.location() != self.store.location(),
            "the cluster is already in {}",
            store.location()
        );
        let target = store.cluster(&self.name)?;
        let from = self.lock_even_if_moved(options).await?;
        let outcome = async {
            let to = target.lock_even_if_moved(options).await?;
            let outcome = carry(&from, &to).await;
            to.finish(outcome).await
        };
        let outcome = outcome.await;
        from.finish(outcome).await
    }
}

async fn carry(from: &Writer, to: &Writer) -> Result<()> {
    let (source, target) = (&mut *from.files.lock().await, &mut *to.files.lock().await);
    let (name, destination) = (from.cluster.name(), to.cluster.store.location().to_string());
    let arrived = target.head.version.is_some() && target.head.body.moved_to.is_none();
    let live = Head { moved_to: None, ..source.head.body.clone() };
    let resumed = source.head.body.moved_to.as_ref() == Some(&destination);
    if !resumed {
        from.cluster.refuse_if_moved(&source.head.body)?;
        ensure!(!arrived, "{destination} already has a cluster called {name}");
    }
    if !arrived {
        ensure!(
            live != Head::default(),
            "{} has no cluster called {name}",
            from.cluster.store.location()
        );
        for folder in [layout::REVISIONS, layout::BACKUPS] {
            copy_folder(from, to, folder).await?;
        }
        to.swap(layout::SECRETS, &mut target.secrets, source.secrets.body.clone()).await?;
        from.swap(
            layout::HEAD,
            &mut source.head,
            Head { moved_to: Some(destination.clone()), ..live.clone() },
        )
        .await?;
        to.swap(layout::HEAD, &mut target.head, live).await?;
    }
    from.remove_all_but_head(source, Backups::Remove).await?;
    from.swap(
        layout::HEAD,
        &mut source.head,
        Head { moved_to: Some(destination), ..Head::default() },
    )
    .await
}

async fn copy_folder(from: &Writer, to: &Writer, folder: &str) -> Result<()> {
    let source = &from.cluster;
    for entry in source.backend().list(&source.key(folder)).await?.files {
        let file = format!("{folder}/{}", entry.name);
        if let Some(object) = source.backend().read(&source.key(&file)).await? {
            to.write(&file, object.bytes).await?;
        }
    }
    Ok(())
}
