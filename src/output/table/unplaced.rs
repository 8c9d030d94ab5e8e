//! The pods that have no place, grouped by cause.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use ahash::AHashMap;
use podpack_model::{Plan, Reason, Text};

use crate::output::text::{count, counted, write_wrapped};

const MOST_CAUSES: usize = 8;

pub fn write(out: &mut dyn Write, plan: &Plan) -> io::Result<()> {
    if plan.unschedulable.is_empty() {
        return Ok(());
    }
    let mut causes: AHashMap<(Reason, &Text), (usize, &Text)> = AHashMap::new();
    for entry in &plan.unschedulable {
        causes.entry((entry.reason, &entry.message)).or_insert((0, &entry.pod)).0 += 1;
    }
    let mut causes: Vec<_> = causes.into_iter().collect();
    causes.sort_by_key(|&(_, (pods, first))| (Reverse(pods), first));

    writeln!(out, "\nNo place for {}:", counted(plan.unschedulable.len(), "pod"))?;
    let (shown, rest) = causes.split_at(causes.len().min(MOST_CAUSES));
    for ((reason, message), (pods, first)) in shown {
        let others = if *pods > 1 { format!(" and {} more", count(pods - 1)) } else { String::new() };
        write_wrapped(out, "  ", &format!("{reason:?}: {first}{others}"))?;
        write_wrapped(out, "    ", message)?;
    }
    if !rest.is_empty() {
        let mut by_reason: BTreeMap<Reason, usize> = BTreeMap::new();
        for ((reason, _), (pods, _)) in rest {
            *by_reason.entry(*reason).or_default() += pods;
        }
        let tally: Vec<_> = by_reason.iter().map(|(reason, pods)| format!("{} {reason:?}", count(*pods))).collect();
        write_wrapped(out, "  ", &format!("Other pods: {}; -o yaml lists all.", tally.join(", ")))?;
    }
    Ok(())
}
