//! A second process that frees the cluster if the first is killed outright. Neither a taint nor a node's
//! `do-not-disrupt` can be made to run out by itself.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::time::sleep;

use super::cleanup::{self, Marked};
use super::lease::LeaseName;
use crate::client::Client;
use crate::connection::Connection;

/// Lets the requests that the dead process had sent take effect.
const LAST_WRITES: Duration = Duration::from_millis(200);
const LEASE_CHECK_EVERY: Duration = Duration::from_millis(500);
const LONGEST_OUTAGE: Duration = Duration::from_mins(10);

/// Dropping it dismisses the watchdog.
pub struct Watchdog(Child);

impl Watchdog {
    /// `holder` is the run's name in the lease.
    pub(super) fn start(mut command: Command, holder: &str) -> Result<Self> {
        // A group of its own spares it a signal that is sent to ours.
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
        let watchdog = Self(command.spawn().context("cannot start the watchdog")?);
        watchdog.0.stdin.as_ref().context("the watchdog has no input")?.write_all(holder.as_bytes())?;
        Ok(watchdog)
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        // A run that panics has cleaned nothing up.
        if !std::thread::panicking() {
            self.0.kill().and_then(|()| self.0.wait()).ok();
        }
    }
}

/// Waits for standard input to end, as it does with the process that started this one. Then lifts that run's taints and
/// holds, unless another run has taken over. The lease and the launched nodes are left for the next run.
pub fn wait_and_release(connection: &Connection) -> Result<()> {
    let holder = Some(io::read_to_string(io::stdin())?);
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let client = Client::new(connection)?.waiting_out(LONGEST_OUTAGE);
        let is_abandoned = async || anyhow::Ok(LeaseName::of_runs().holder(&client).await? == holder);
        let taken_over = async {
            while is_abandoned().await? {
                sleep(LEASE_CHECK_EVERY).await;
            }
            Ok(())
        };
        let release = async {
            sleep(LAST_WRITES).await;
            let marked = Marked::list(&client).await?;
            if is_abandoned().await? { cleanup::release(&client, &marked).await } else { Ok(()) }
        };
        tokio::select! {
            outcome = taken_over => outcome,
            outcome = release => outcome,
        }
    })
}
