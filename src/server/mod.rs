//! `podpack serve`: the solver behind HTTP.

mod access;
mod body;
mod jobs;
mod limits;
mod metrics;
mod openapi;
mod query;
mod refusal;
mod routes;
mod workers;

use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use axum_server::Handle;
use axum_server::accept::NoDelayAcceptor;
use axum_server::tls_rustls::{RustlsAcceptor, RustlsConfig};

use self::access::{Access, AccessFlags};
use self::body::Uploads;
use self::jobs::Planner;
use self::limits::{BODY_TIMEOUT, HEADER_TIMEOUT, Limits};
use self::metrics::Metrics;
use self::routes::Service;
use self::workers::Workers;
use crate::cli::Exit;
use crate::cli::input::CatalogFlags;

#[derive(clap::Args)]
pub struct Args {
    /// The address to listen on; beyond loopback it needs --token-file or --allow-anonymous
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:8080", value_parser = parse_address)]
    listen: SocketAddr,
    #[command(flatten)]
    catalogs: CatalogFlags,
    #[command(flatten)]
    access: AccessFlags,
    /// Serve HTTPS with this PEM certificate chain
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The PEM key of --tls-cert
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    #[command(flatten)]
    limits: Limits,
}

fn parse_address(text: &str) -> Result<SocketAddr, String> {
    let mut addresses = text.to_socket_addrs().map_err(|error| format!("expected HOST:PORT ({error})"))?;
    addresses.next().ok_or_else(|| "the host has no address".into())
}

pub fn run(args: Args) -> Result<Exit> {
    let metrics = Metrics::new();
    let service = Arc::new(Service {
        limits: args.limits,
        access: Access::new(&args.access, args.listen)?,
        planner: Planner::new(args.catalogs.load()?, args.limits),
        uploads: Uploads::default(),
        workers: Workers::start(args.limits, &metrics)?,
        metrics,
    });
    crate::output::start_json_log()?;
    tokio::runtime::Runtime::new()?.block_on(serve(&args, service))?;
    tracing::info!("stopped");
    Ok(Exit::Done)
}

async fn serve(args: &Args, service: Arc<Service>) -> Result<()> {
    let tls = match args.tls_cert.as_ref().zip(args.tls_key.as_ref()) {
        Some((cert, key)) => {
            let named = || format!("--tls-cert {} with --tls-key {}", cert.display(), key.display());
            Some(RustlsConfig::from_pem_file(cert, key).await.with_context(named)?)
        }
        None => None,
    };
    let handle = Handle::new();
    let (terminated, draining) = (termination()?, handle.clone());
    let longest_request = args.limits.max_time + BODY_TIMEOUT;
    tokio::spawn(async move {
        terminated.await;
        tracing::info!("draining");
        draining.graceful_shutdown(Some(longest_request));
    });

    let listener = TcpListener::bind(args.listen).with_context(|| format!("cannot listen on {}", args.listen))?;
    tracing::info!(address = %listener.local_addr()?, tls = tls.is_some(), "listening");
    let mut server = axum_server::from_tcp(listener)?.handle(handle).first_request_timeout(HEADER_TIMEOUT);
    server.http_builder().http1().header_read_timeout(HEADER_TIMEOUT);
    // An HTTP/2 client that is in the middle of its headers cannot answer a ping.
    server.http_builder().http2().keep_alive_interval(HEADER_TIMEOUT).keep_alive_timeout(BODY_TIMEOUT);
    let app = routes::router(service).into_make_service();
    match tls {
        Some(tls) => server.acceptor(RustlsAcceptor::new(tls).acceptor(NoDelayAcceptor::new())).serve(app).await?,
        None => server.acceptor(NoDelayAcceptor::new()).serve(app).await?,
    }
    Ok(())
}

/// Ends at SIGTERM or Ctrl-C. The handlers are in place when this returns, so that no early signal skips the drain.
#[cfg(unix)]
fn termination() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn termination() -> Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}
