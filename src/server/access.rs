//! Who may call the service.

use std::fs;
use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use axum::http::{HeaderMap, header};
use subtle::ConstantTimeEq;

#[derive(clap::Args)]
pub struct AccessFlags {
    /// Require the bearer token in this file on every route but /healthz
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Listen beyond loopback without a token
    #[arg(long, conflicts_with = "token_file")]
    allow_anonymous: bool,
}

pub struct Access {
    token: Option<String>,
}

impl Access {
    pub fn new(flags: &AccessFlags, listen: SocketAddr) -> Result<Self> {
        let Some(path) = &flags.token_file else {
            ensure!(
                listen.ip().is_loopback() || flags.allow_anonymous,
                "{listen} is not a loopback address: give --token-file FILE, or --allow-anonymous to serve anyone"
            );
            return Ok(Self { token: None });
        };
        let text = fs::read_to_string(path).with_context(|| format!("--token-file {}", path.display()))?;
        let token = text.trim_start_matches('\u{feff}').trim();
        ensure!(
            !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()),
            "--token-file {} must hold one token of ASCII characters, without spaces",
            path.display()
        );
        Ok(Self { token: Some(token.into()) })
    }

    pub fn admits(&self, headers: &HeaderMap) -> bool {
        let Some(token) = &self.token else { return true };
        let offered = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        offered.is_some_and(|(scheme, offered)| {
            scheme.eq_ignore_ascii_case("bearer") && offered.trim().as_bytes().ct_eq(token.as_bytes()).into()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_beyond_loopback_needs_a_token_or_a_waiver() {
        let allowed = |address: &str, allow_anonymous| {
            Access::new(&AccessFlags { token_file: None, allow_anonymous }, address.parse().unwrap()).is_ok()
        };
        assert!(allowed("127.0.0.1:8080", false) && allowed("[::1]:8080", false));
        assert!(!allowed("0.0.0.0:8080", false) && !allowed("[::]:8080", false));
        assert!(allowed("0.0.0.0:8080", true));
    }
}
