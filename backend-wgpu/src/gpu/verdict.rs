//! Whether the device accepted some work. Native wgpu says so at once, and a browser later.

use futures_util::{FutureExt, future::Shared};
use kernelgraph::Result;

use crate::platform::{BoxFuture, MaybeSend};

#[derive(Clone)]
pub(crate) enum Verdict {
    Known(Result<()>),
    Later(Shared<BoxFuture<Result<()>>>),
}

impl Verdict {
    pub const OK: Self = Self::Known(Ok(()));

    pub fn new(future: impl Future<Output = Result<()>> + MaybeSend + 'static) -> Self {
        let mut future: BoxFuture<Result<()>> = Box::pin(future);
        future
            .as_mut()
            .now_or_never()
            .map_or_else(|| Self::Later(future.shared()), Self::Known)
    }

    /// The first error among `verdicts`.
    pub fn all(verdicts: impl IntoIterator<Item = Self>) -> Self {
        let open: Vec<Self> = verdicts
            .into_iter()
            .filter(|verdict| !matches!(verdict, Self::Known(Ok(()))))
            .collect();
        if open.is_empty() {
            return Self::OK;
        }
        Self::new(async move {
            for verdict in open {
                verdict.get().await?;
            }
            Ok(())
        })
    }

    /// Says what was being done, if it failed.
    pub fn context(self, context: String) -> Self {
        Self::new(async move { self.get().await.map_err(|error| error.context(context)) })
    }

    /// The error, if one is known already.
    pub fn so_far(&self) -> Result<()> {
        match self {
            Self::Known(result) => result.clone(),
            Self::Later(_) => Ok(()),
        }
    }

    /// The outcome, if it has arrived.
    pub fn peek(&self) -> Option<Result<()>> {
        self.clone().get().now_or_never()
    }

    pub async fn get(self) -> Result<()> {
        match self {
            Self::Known(result) => result,
            Self::Later(future) => future.await,
        }
    }
}
