//! A request's body, read within bounds.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use http_body_util::BodyExt;
use tokio::time::timeout;

use super::PATIENCE;
use super::refusal::Refusal;

/// How long the rest of a refused body is read and thrown away.
const LINGER: Duration = Duration::from_secs(5);

/// A body that is discarded if it is dropped unread. Closing the connection on a client that is still sending would
/// reset it, and the client would never see why it was refused.
pub struct Upload(Body);

impl Upload {
    pub fn new(body: Body) -> Self {
        Self(body)
    }

    /// Refuses a body whose stated length is too large already.
    pub fn check_length(&self, limit: usize) -> Result<(), Refusal> {
        if self.0.size_hint().lower() > limit as u64 { Err(too_large(limit)) } else { Ok(()) }
    }

    pub async fn read(mut self, limit: usize) -> Result<Vec<u8>, Refusal> {
        let mut bytes = Vec::with_capacity((self.0.size_hint().lower() as usize).min(limit));
        let reading = async {
            while let Some(frame) = self.0.frame().await {
                let frame = frame.map_err(|error| Refusal::bad_request(format!("the body broke off: {error}")))?;
                let Some(data) = frame.data_ref() else { continue };
                if bytes.len() + data.len() > limit {
                    return Err(too_large(limit));
                }
                bytes.extend_from_slice(data);
            }
            Ok(())
        };
        let late = |_| Refusal::new(StatusCode::REQUEST_TIMEOUT, format!("the body took over {PATIENCE:?} to arrive"));
        timeout(PATIENCE, reading).await.map_err(late)??;
        Ok(bytes)
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if !self.0.is_end_stream() {
            let mut body = std::mem::take(&mut self.0);
            tokio::spawn(timeout(LINGER, async move { while let Some(Ok(_)) = body.frame().await {} }));
        }
    }
}

fn too_large(limit: usize) -> Refusal {
    let message = format!("the body is over the server's --max-body of {limit} bytes; it may be sent gzipped");
    Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message)
}
