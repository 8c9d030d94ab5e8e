//! What more cores than this machine has would give, from a trace of which threads have a task.
//!
//! The solve gets that many threads, all held to one core. While `k` of them have a task, they share it evenly, so they
//! would be `k` times as quick with a core each. That ignores what real cores lose to each other in memory and caches.

use std::fs;
use std::path::PathBuf;
use std::thread::{self, sleep};
use std::time::Duration;

use anyhow::{Context, Result};
use podpack_encoder::CatalogCache;
use podpack_model::Snapshot;
use podpack_solver::Options;

const SAMPLE_EVERY: Duration = Duration::from_micros(200);
/// A thread without a task spins for a while, but gives the core up again within this many nanoseconds.
const LONGEST_SPIN: u64 = 50_000;

/// A thread since the sample before.
#[derive(Clone, Copy)]
struct Sample {
    nanoseconds: u64,
    is_asleep: bool,
}

/// The default strategy's time on one core, over its time on `cores`. It needs Linux.
pub fn speedup(snapshot: &Snapshot, cores: usize) -> Result<f64> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(cores).build()?;
    let threads = pool.broadcast(|_| {
        hold_to_first_core();
        fs::canonicalize("/proc/thread-self")
    });
    let threads: Vec<PathBuf> = threads.into_iter().collect::<Result<_, _>>().context("tracing threads needs Linux")?;
    thread::scope(|scope| {
        let solve = || podpack_solver::solve(snapshot, &Options::default(), &CatalogCache::default()).map(drop);
        let solving = scope.spawn(move || pool.install(solve).map(|()| pool));
        let (mut trace, mut used) = (vec![Vec::new(); cores], vec![0; cores]);
        while !solving.is_finished() {
            sleep(SAMPLE_EVERY);
            for ((thread, samples), used) in threads.iter().zip(&mut trace).zip(&mut used) {
                let times = fs::read_to_string(thread.join("schedstat"))?;
                let total: u64 = times.split(' ').next().unwrap_or_default().parse()?;
                let is_asleep = !fs::read_to_string(thread.join("stat"))?.contains(") R ");
                samples.push(Sample { nanoseconds: total - std::mem::replace(used, total), is_asleep });
            }
        }
        solving.join().expect("a solve does not panic")?;
        Ok(speedup_of(&trace))
    })
}

/// The trace has the same number of samples for each thread.
fn speedup_of(trace: &[Vec<Sample>]) -> f64 {
    let busy = Vec::from_iter(trace.iter().map(|samples| has_task(samples)));
    let (mut on_one, mut on_many) = (0.0, 0.0);
    for at in 0..trace[0].len() {
        let work = trace.iter().map(|samples| samples[at].nanoseconds as f64).sum::<f64>();
        on_one += work;
        on_many += work / busy.iter().filter(|busy| busy[at]).count().max(1) as f64;
    }
    on_one / on_many
}

/// A thread has a task from one spell of work to the next, unless it sleeps or spins in between.
fn has_task(samples: &[Sample]) -> Vec<bool> {
    let (mut has_task, mut last_work) = (vec![false; samples.len()], None);
    for (at, sample) in samples.iter().enumerate() {
        let works = sample.nanoseconds > LONGEST_SPIN;
        if works {
            has_task[last_work.replace(at).unwrap_or(at)..=at].fill(true);
        }
        if sample.is_asleep || !works && sample.nanoseconds > 0 {
            last_work = None;
        }
    }
    has_task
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

    /// In each sample a thread works, spins, waits for the core or sleeps.
    fn thread(samples: &str) -> Vec<Sample> {
        let sample = |state| Sample {
            nanoseconds: if state == 'W' { 1_000_000 } else { (state == 's').into() },
            is_asleep: state == 'z',
        };
        samples.chars().map(sample).collect()
    }

    #[test]
    fn threads_that_take_turns_count_as_parallel_unless_they_spin_or_sleep_between() {
        let of = |threads: [&str; 2]| (speedup_of(&threads.map(thread)) * 100.0).round();
        assert_eq!(of(["W.W.W.", ".W.W.W"]), 150.0);
        assert_eq!([of(["WsWsWs", "sWsWsW"]), of(["WzWzWz", "zWzWzW"])], [100.0; 2]);
    }
}
