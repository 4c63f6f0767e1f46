//! With no daemon, a command hosts the same app on a thread of its own, for as long as it needs it.

use std::sync::Arc;
use std::thread::JoinHandle;

use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::{CliError, runtime};
use crate::app::{App, Hosting};
use crate::channels::local;
use crate::config::Config;
use crate::store::StoreError;
use crate::store::home::{Home, HomeLock};

/// Dropping it waits for any other command that has become its client, then shuts the app down.
pub struct Host {
    finished: CancellationToken,
    thread: Option<JoinHandle<()>>,
}

impl Host {
    /// Returns once the home's socket is listening.
    pub async fn start(home: Arc<Home>, lock: HomeLock, config: Config) -> Result<Self, CliError> {
        let (finished, runtime, (ready, started)) = (CancellationToken::new(), runtime()?, oneshot::channel());
        let done = finished.clone();
        let thread = std::thread::spawn(move || {
            runtime.block_on(async {
                let start = async {
                    Ok((
                        App::start(home.clone(), lock, config, Hosting::Command).await?,
                        local::bind(&home).map_err(StoreError::at(home.root()))?,
                    ))
                };
                match start.await {
                    Ok((app, listener)) => {
                        let _ = ready.send(Ok(()));
                        local::serve(app.clone(), listener, done).await;
                        app.agent.stop().await;
                    }
                    Err(error) => drop(ready.send(Err::<(), CliError>(error))),
                }
            });
            runtime.shutdown_background();
        });
        let host = Self { finished, thread: Some(thread) };
        started.await.map_err(|_| CliError::HostGone)?.map(|()| host)
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.finished.cancel();
        self.thread.take().map(JoinHandle::join);
    }
}
