//! `podpack operate`.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Result, ensure};
use podpack_cluster::operate::{Mode, Options, Window, operate};

use crate::cli::run_flags::RunFlags;
use crate::cli::{Exit, units};
use crate::output;

#[derive(clap::Args)]
// Budgets must hold by the real clock, for the real replicas.
#[command(mut_arg("now", |now| now.hide(true)), mut_arg("scale", |scale| scale.hide(true)))]
#[command(mut_arg("keep_spot_share", |keep| keep.default_value("true")))]
// At apply's price, a large cluster whose load keeps changing sees more evictions than under Karpenter alone.
#[command(mut_arg("eviction_price", |price| price.default_value("0.05")))]
pub struct Args {
    /// Whether to change the cluster
    #[arg(long, value_enum, default_value = "recommend")]
    mode: ModeName,
    /// The pause between two rounds
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = positive_duration)]
    interval: Duration,
    /// How long a node is left alone after it starts, and after pods are moved to it
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = units::duration)]
    settle: Duration,
    /// Karpenter's BATCH_IDLE_DURATION, within which cheaper nodes are launched for pending pods; 0 leaves them to it
    #[arg(long, value_name = "DURATION", default_value = "1s", value_parser = units::duration)]
    batch_idle: Duration,
    /// Change the cluster only for this long after each time of a cron schedule in UTC; repeatable [default: any time]
    #[arg(long = "window", value_name = "CRON;DURATION")]
    windows: Vec<Window>,
    /// The most evictions within any --eviction-window [default: no cap]
    #[arg(long, value_name = "N")]
    max_evictions: Option<usize>,
    /// The time that --max-evictions is for
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = positive_duration)]
    eviction_window: Duration,
    /// Where the leader's lease, the status and the Events are kept
    #[arg(short, long, value_name = "NAME", default_value = "kube-system", value_parser = namespace)]
    namespace: String,
    /// Where to serve /metrics, /healthz and /readyz
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8080")]
    listen: SocketAddr,
    /// Accepted as by apply; operate never asks
    #[arg(short, long, hide = true)]
    yes: bool,
    #[command(flatten)]
    run: RunFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ModeName {
    /// Only say what could be saved
    Recommend,
    /// Carry each plan out
    Apply,
}

fn positive_duration(text: &str) -> Result<Duration, String> {
    Some(units::duration(text)?).filter(|time| !time.is_zero()).ok_or_else(|| "expected a duration above 0".into())
}

fn namespace(text: &str) -> Result<String, &'static str> {
    let is_allowed = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit() || letter == '-';
    let is_name = (1..=63).contains(&text.len()) && text.chars().all(is_allowed);
    is_name.then(|| text.into()).ok_or("expected a namespace's name, of lower-case letters, digits and hyphens")
}

pub fn run(mut args: Args) -> Result<Exit> {
    ensure!(
        args.run.is_of_the_present(),
        "operate works on the cluster as it is, so it takes neither --now nor --scale"
    );
    let options = Options {
        mode: match args.mode {
            ModeName::Recommend => Mode::Recommend,
            ModeName::Apply => Mode::Apply,
        },
        interval: args.interval,
        settle: args.settle,
        batch_idle: args.batch_idle,
        windows: args.windows,
        max_evictions: args.max_evictions,
        eviction_window: args.eviction_window,
        namespace: args.namespace,
        listen: args.listen,
    };
    // A laptop's current context is too easily the wrong one. A pod has only its own cluster.
    ensure!(
        options.mode == Mode::Recommend
            || args.run.cluster.names_a_cluster()
            || std::env::var_os("KUBERNETES_SERVICE_HOST").is_some(),
        "say which cluster to change, with --kubeconfig or --context"
    );
    output::start_json_log()?;
    args.run.log = Some(|line| tracing::info!("{line}"));
    operate(&args.run.cluster.connection(), &args.run.settings()?, &options, &args.run)?;
    Ok(Exit::Done)
}
