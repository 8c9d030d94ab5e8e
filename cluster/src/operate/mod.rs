//! Repacks a cluster again and again, or only says what that would save.
//!
//! The elected `leader` watches the cluster, and plays a `round` at each interval, unless a `scale_up` puts it off.
//! `restraint` says which nodes a round leaves alone. What it finds goes to the `status`, which also holds the evictions
//! that count against the cap, to `events`, and to the `metrics`. Beside the rounds, the `provisioner` launches for each
//! `batch` of pending pods, which a `dedication` brings to their nodes. Both avoid what is `sold_out`.

mod batch;
mod dedication;
mod events;
mod leader;
mod metrics;
mod one_wave;
mod options;
mod provisioner;
mod restraint;
mod round;
mod scale_up;
mod sold_out;
mod status;
mod turnover;

pub use leader::operate;
pub use options::{Mode, Options, Window};
