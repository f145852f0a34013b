//! What the steps need from the state store and the clouds.
//!
//! A step's client is made before the plan, and the lock only borrowed for the apply. So steps
//! send their errands to whoever holds the lock.

use std::{convert::Infallible, sync::Arc};

use anyhow::{Context, Result, anyhow};
use async_trait::async_trait;
use tokio::sync::{Mutex, mpsc, oneshot};

use super::Record;

const ERRANDS_AT_ONCE: usize = 1024;

pub type Edit = Arc<dyn Fn(&mut Record) + Send + Sync>;

#[async_trait]
pub trait Home: Send + Sync {
    /// Empty until the machine has published them, and `None` where its cloud cannot tell.
    async fn host_keys(&self, machine: &str) -> Result<Option<Vec<String>>>;

    /// Makes the edits to the stored record, in one write.
    async fn save(&self, edits: &[Edit]) -> Result<()>;
}

enum Errand {
    Save(Edit, oneshot::Sender<Result<()>>),
    HostKeys(String, oneshot::Sender<Result<Option<Vec<String>>>>),
}

pub(super) struct Errands {
    sender: mpsc::UnboundedSender<Errand>,
    receiver: Mutex<mpsc::UnboundedReceiver<Errand>>,
}

impl Errands {
    pub fn new() -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        Self { sender, receiver: Mutex::new(receiver) }
    }

    pub async fn save(&self, edit: Edit) -> Result<()> {
        self.ask(|reply| Errand::Save(edit.clone(), reply)).await
    }

    pub async fn host_keys(&self, machine: &str) -> Result<Option<Vec<String>>> {
        self.ask(|reply| Errand::HostKeys(machine.to_owned(), reply)).await
    }

    /// Asks again if one apply ended while it ran another's errand.
    async fn ask<T>(&self, errand: impl Fn(oneshot::Sender<Result<T>>) -> Errand) -> Result<T> {
        loop {
            let (reply, answer) = oneshot::channel();
            self.sender.send(errand(reply)).ok().context("the apply has ended")?;
            if let Ok(answer) = answer.await {
                return answer;
            }
        }
    }

    /// Steps that finish during one write of the state store share the next.
    pub async fn run(&self, home: &dyn Home) -> Infallible {
        let mut receiver = self.receiver.lock().await;
        loop {
            let (mut errands, mut edits, mut waiting) = (Vec::new(), Vec::new(), Vec::new());
            receiver.recv_many(&mut errands, ERRANDS_AT_ONCE).await;
            for errand in errands {
                match errand {
                    Errand::HostKeys(name, reply) => drop(reply.send(home.host_keys(&name).await)),
                    Errand::Save(edit, reply) => {
                        edits.push(edit);
                        waiting.push(reply);
                    }
                }
            }
            let saved = if edits.is_empty() { Ok(()) } else { home.save(&edits).await };
            for reply in waiting {
                drop(reply.send(saved.as_ref().copied().map_err(|error| anyhow!("{error:#}"))));
            }
        }
    }
}
