//! Ctrl-C, SIGTERM and SIGHUP. The first ends the work, and the second the clean-up too.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use futures::future::select_all;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

pub struct Signals(watch::Receiver<usize>);

impl Signals {
    /// From now on they no longer end the process. They set `cancel`, which cuts a solve short.
    pub fn catch(cancel: Arc<AtomicBool>) -> Result<Self> {
        let mut signals =
            [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, signal(SignalKind::hangup())?];
        let (count, counted) = watch::channel(0);
        tokio::spawn(async move {
            loop {
                select_all(signals.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
                count.send_modify(|count| *count += 1);
                cancel.store(true, Ordering::SeqCst);
            }
        });
        Ok(Self(counted))
    }

    #[cfg(feature = "operate")]
    pub fn have_come(&self) -> bool {
        *self.0.borrow() > 0
    }

    /// Gives `None` if one comes before `work` ends.
    #[cfg(feature = "operate")]
    pub async fn unless_received<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.received(1) => None,
            outcome = work => Some(outcome),
        }
    }

    /// Returns once this many have come.
    pub async fn received(&self, count: usize) {
        self.0.clone().wait_for(|&received| received >= count).await.ok();
    }
}
