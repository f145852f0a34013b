//! Riding out an API server that is restarting.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};

/// Repeats a request for about half a minute, unless the server has refused it for good.
pub async fn patiently<T, F>(request: impl FnMut() -> F) -> kube::Result<T>
where
    F: Future<Output = kube::Result<T>>,
{
    let pauses = ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(100))
        .with_max_delay(Duration::from_secs(5))
        .with_max_times(10);
    request.retry(pauses).when(may_pass).await
}

pub(crate) fn may_pass(error: &kube::Error) -> bool {
    match error {
        kube::Error::Api(status) => status.is_conflict() || matches!(status.code, 429 | 500..),
        _ => true,
    }
}
