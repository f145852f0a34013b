//! A bucket in memory that misbehaves on request.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use async_trait::async_trait;
use futures::StreamExt;
use futures::stream::BoxStream;
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::*;

#[derive(Debug, Default)]
pub struct Faults {
    /// Every write from this one on fails. They count from 1, so 0 is never.
    pub stop_at: AtomicUsize,
    /// Writes take effect, and then report a failure.
    pub lose_replies: AtomicBool,
    pub ignore_if_absent: AtomicBool,
    pub ignore_if_match: AtomicBool,
    pub refuse_if_match: AtomicBool,
    pub writes: AtomicUsize,
    pub reads: AtomicUsize,
}

impl Faults {
    pub fn stopped(&self) -> bool {
        (1..=self.writes.load(SeqCst)).contains(&self.stop_at.load(SeqCst))
    }

    fn count_write(&self) -> Result<()> {
        self.writes.fetch_add(1, SeqCst);
        if self.stopped() { Err(outage()) } else { Ok(()) }
    }
}

fn outage() -> Error {
    Error::Generic { store: "test", source: "connection reset".into() }
}

#[derive(Debug)]
struct Faulty(Arc<InMemory>, Arc<Faults>);

pub fn over(memory: &Arc<InMemory>) -> (Arc<dyn ObjectStore>, Arc<Faults>) {
    let faults = Arc::<Faults>::default();
    (Arc::new(Faulty(memory.clone(), faults.clone())), faults)
}

impl fmt::Display for Faulty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("faulty")
    }
}

#[async_trait]
impl ObjectStore for Faulty {
    async fn put_opts(
        &self,
        path: &Path,
        payload: PutPayload,
        options: PutOptions,
    ) -> Result<PutResult> {
        let Self(memory, faults) = self;
        faults.count_write()?;
        let mode = match options.mode {
            PutMode::Create if faults.ignore_if_absent.load(SeqCst) => PutMode::Overwrite,
            PutMode::Update(_) if faults.ignore_if_match.load(SeqCst) => PutMode::Overwrite,
            PutMode::Update(_) if faults.refuse_if_match.load(SeqCst) => PutMode::Create,
            mode => mode,
        };
        let written = memory.put_opts(path, payload, mode.clone().into()).await?;
        if faults.lose_replies.load(SeqCst) && mode != PutMode::Overwrite {
            Err(outage())
        } else {
            Ok(written)
        }
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.0.put_multipart_opts(path, options).await
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        self.1.reads.fetch_add(1, SeqCst);
        self.0.get_opts(path, options).await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        let faults = self.1.clone();
        self.0.delete_stream(paths.map(move |path| faults.count_write().and(path)).boxed())
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.0.list(prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.1.reads.fetch_add(1, SeqCst);
        self.0.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.0.copy_opts(from, to, options).await
    }
}
