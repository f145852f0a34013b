//! The first Ctrl-C stops gently, and the second at once.

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::output;

/// A token that the first SIGINT or SIGTERM cancels.
pub fn on_signal() -> Result<CancellationToken> {
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let stop = CancellationToken::new();
    let token = stop.clone();
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
            if stop.is_cancelled() {
                output::note(
                    "Stopped. The cloud may still finish what was in flight; run the command again.",
                );
                std::process::exit(1);
            }
            output::note("Stopping: nothing new will start. Press Ctrl-C again to exit at once.");
            stop.cancel();
        }
    });
    Ok(token)
}
