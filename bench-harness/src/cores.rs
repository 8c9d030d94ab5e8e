//! What more cores than this machine has would give, from a trace of which threads could run.
//!
//! The solve gets that many threads, all held to one core. While `k` of them can run, they share it evenly, so they
//! would be `k` times as quick with a core each. That ignores what real cores lose to each other in memory and caches.

use std::fs;
use std::path::Path;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use podpack_encoder::CatalogCache;
use podpack_model::Snapshot;
use podpack_solver::Options;

const SAMPLE_EVERY: Duration = Duration::from_micros(300);
/// How the solving threads are told from the others.
const NAME: &str = "traced";

/// The default strategy's time on one core, over its time on `cores`. It needs Linux.
pub fn speedup(snapshot: &Snapshot, cores: usize) -> Result<f64> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(cores).thread_name(|_| NAME.into()).build()?;
    pool.broadcast(|_| hold_to_first_core());
    let mut threads = Vec::new();
    for task in fs::read_dir("/proc/self/task").context("tracing threads needs Linux")? {
        let stat = task?.path().join("stat");
        threads.extend(fs::read_to_string(&stat).is_ok_and(|text| text.contains(NAME)).then_some(stat));
    }
    thread::scope(|scope| {
        let solve = || podpack_solver::solve(snapshot, &Options::default(), &CatalogCache::default()).map(drop);
        let solving = scope.spawn(move || pool.install(solve));
        let (mut trace, mut last) = (Vec::new(), Instant::now());
        while !solving.is_finished() {
            sleep(SAMPLE_EVERY);
            let runnable = threads.iter().filter(|stat| can_run(stat)).count();
            trace.push((std::mem::replace(&mut last, Instant::now()).elapsed().as_secs_f64(), runnable));
        }
        solving.join().expect("a solve does not panic")?;
        Ok(speedup_of(&trace))
    })
}

/// Each entry is a span of seconds, and how many threads could run in it.
fn speedup_of(trace: &[(f64, usize)]) -> f64 {
    let shortened: f64 = trace.iter().map(|&(seconds, threads)| seconds / threads.max(1) as f64).sum();
    trace.iter().map(|entry| entry.0).sum::<f64>() / shortened
}

fn can_run(stat: &Path) -> bool {
    fs::read_to_string(stat).is_ok_and(|text| text.contains(") R "))
}

#[cfg(target_os = "linux")]
fn hold_to_first_core() {
    // SAFETY: a zeroed `cpu_set_t` is the empty set, and each call is given its size.
    unsafe {
        let (mut cores, size): (libc::cpu_set_t, _) = (std::mem::zeroed(), size_of::<libc::cpu_set_t>());
        libc::sched_getaffinity(0, size, &mut cores);
        let first = (0..libc::CPU_SETSIZE as usize).find(|&core| libc::CPU_ISSET(core, &cores));
        libc::CPU_ZERO(&mut cores);
        libc::CPU_SET(first.unwrap_or(0), &mut cores);
        libc::sched_setaffinity(0, size, &cores);
    }
}

#[cfg(not(target_os = "linux"))]
fn hold_to_first_core() {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_spans_with_several_threads_get_shorter() {
        assert_eq!(speedup_of(&[(1.0, 1), (8.0, 8), (1.0, 0), (2.0, 2)]), 3.0);
    }
}
