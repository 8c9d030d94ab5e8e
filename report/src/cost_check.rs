//! The answer of `check`, for a terminal and for a comment on a pull request.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use podpack_model::{CostCheck, Reason, WorkloadCost};

use crate::markdown::code;
use crate::text::{Columns, HOURS_A_MONTH, count, counted, dollars, monthly, share, write_wrapped};

// With the cut that `code` makes, these keep a comment under the 65,536 characters that GitHub takes.
const MOST_WORKLOADS: usize = 20;
const MOST_FAILURES: usize = 6;
const MOST_WARNINGS: usize = 6;
const NAME_CHARS: usize = 120;
const MESSAGE_CHARS: usize = 400;

pub fn write_table(out: &mut dyn Write, check: &CostCheck) -> io::Result<()> {
    write_wrapped(out, "", &format!("{}.", headline(check)))?;
    limit(check).iter().try_for_each(|sentence| write_wrapped(out, "", sentence))?;
    if !check.unschedulable.is_empty() {
        writeln!(out, "\n{}:", stranded(check))?;
        let (failures, more) = failures(check);
        for Failure { first, others, reason, message } in failures {
            write_wrapped(out, "  ", &format!("{first}{others}: {reason:?}"))?;
            write_wrapped(out, "    ", &format!("{message}."))?;
        }
        more.iter().try_for_each(|more| writeln!(out, "  {more}"))?;
    }
    if !check.workloads.is_empty() {
        let mut columns = Columns::new(&["WORKLOAD", "KIND", ">PODS", ">HOURLY", ">MONTHLY"]);
        for workload in check.workloads.iter().take(MOST_WORKLOADS) {
            let change = workload.hourly_cost_change;
            columns.row([&*workload.name, &*workload.kind, &pods(workload), &signed(change, 4), &by_month(change)]);
        }
        writeln!(out)?;
        columns.write(out)?;
        other_workloads(check).iter().try_for_each(|more| writeln!(out, "{more}"))?;
    }
    writeln!(out)?;
    write_wrapped(out, "", &format!("{} {}", totals(check), launches(check)))?;
    write_wrapped(out, "", &basis(check))
}

pub fn write_markdown(out: &mut dyn Write, check: &CostCheck) -> io::Result<()> {
    writeln!(out, "### {}", escape_dollars(&headline(check)))?;
    limit(check).iter().try_for_each(|sentence| writeln!(out, "\n**{}**", escape_dollars(sentence)))?;
    if !check.unschedulable.is_empty() {
        writeln!(out, "\n**{}:**\n", stranded(check))?;
        let (failures, more) = failures(check);
        for Failure { first, others, reason, message } in failures {
            writeln!(out, "- {}{others}: {reason:?}, {}", code(first, NAME_CHARS), code(message, MESSAGE_CHARS))?;
        }
        more.iter().try_for_each(|more| writeln!(out, "- {more}"))?;
    }
    if !check.workloads.is_empty() {
        writeln!(out, "\n| Workload | Kind | Pods | A month |\n|---|---|--:|--:|")?;
        for workload in check.workloads.iter().take(MOST_WORKLOADS) {
            let [name, kind] = [&workload.name, &workload.kind].map(|text| code(text, NAME_CHARS));
            let change = escape_dollars(&by_month(workload.hourly_cost_change));
            writeln!(out, "| {name} | {kind} | {} | {change} |", pods(workload))?;
        }
        other_workloads(check).iter().try_for_each(|more| writeln!(out, "\n{}", escape_dollars(more)))?;
    }
    writeln!(out, "\n{}", escape_dollars(&format!("{} {}", totals(check), launches(check))))?;
    if !check.warnings.is_empty() {
        writeln!(out, "\n<details><summary>{}</summary>\n", counted(check.warnings.len(), "warning"))?;
        for warning in check.warnings.iter().take(MOST_WARNINGS) {
            writeln!(out, "- {:?}: {}", warning.code, code(&warning.message, MESSAGE_CHARS))?;
        }
        if check.warnings.len() > MOST_WARNINGS {
            writeln!(out, "- And {} more.", count(check.warnings.len() - MOST_WARNINGS))?;
        }
        writeln!(out, "\n</details>")?;
    }
    writeln!(out, "\n<sub>{}</sub>", basis(check))
}

/// GitHub and GitLab read what is between two dollar signs as a formula.
fn escape_dollars(text: &str) -> String {
    text.replace('$', r"\$")
}

fn headline(check: &CostCheck) -> String {
    match check.summary.hourly_cost_change {
        0.0 if check.unschedulable.is_empty() => "This change costs nothing".into(),
        0.0 => "This change strands pods".into(),
        change => {
            let amount = (change * HOURS_A_MONTH).abs();
            let amount = if amount < 0.005 { "under a cent".into() } else { dollars(amount, 2) };
            format!("This change {} {amount} a month", if change > 0.0 { "adds" } else { "saves" })
        }
    }
}

fn limit(check: &CostCheck) -> Option<String> {
    let limit = check.summary.max_increase.filter(|_| check.summary.over_max_increase)?;
    Some(format!("That is over the limit of {} a month.", dollars(limit, 2)))
}

fn stranded(check: &CostCheck) -> String {
    format!("{} would have no place", counted(check.unschedulable.len(), "pod"))
}

/// Pods that have no place for one cause.
struct Failure<'a> {
    first: &'a str,
    /// Such as ` and 2 more`.
    others: String,
    reason: Reason,
    message: &'a str,
}

/// The commonest failures, and a sentence about the rest.
fn failures(check: &CostCheck) -> (Vec<Failure<'_>>, Option<String>) {
    let mut groups = BTreeMap::<_, Vec<&str>>::new();
    check.unschedulable.iter().for_each(|it| groups.entry((it.reason, &*it.message)).or_default().push(&it.pod));
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|(_, pods)| (Reverse(pods.len()), pods[0]));
    let rest: usize = groups.iter().skip(MOST_FAILURES).map(|(_, pods)| pods.len()).sum();
    let failures = groups.into_iter().take(MOST_FAILURES).map(|((reason, message), pods)| {
        let others = if pods.len() > 1 { format!(" and {} more", count(pods.len() - 1)) } else { String::new() };
        Failure { first: pods[0], others, reason, message }
    });
    (failures.collect(), (rest > 0).then(|| format!("And {} for other causes.", counted(rest, "pod"))))
}

fn pods(workload: &WorkloadCost) -> String {
    let (before, after) = (count(workload.pods_before), count(workload.pods_after));
    if before == after { after } else { format!("{before} to {after}") }
}

fn signed(amount: f64, decimals: usize) -> String {
    format!("{}{}", if amount > 0.0 { "+" } else { "" }, dollars(amount, decimals))
}

fn by_month(hourly: f64) -> String {
    signed(hourly * HOURS_A_MONTH, 2)
}

fn other_workloads(check: &CostCheck) -> Option<String> {
    let rest = check.workloads.get(MOST_WORKLOADS..).filter(|rest| !rest.is_empty())?;
    let change = by_month(rest.iter().map(|workload| workload.hourly_cost_change).sum());
    Some(format!("And {}, together {change} a month.", counted(rest.len(), "smaller change")))
}

fn totals(check: &CostCheck) -> String {
    let (before, change) = (check.summary.hourly_cost_before, check.summary.hourly_cost_change);
    if change == 0.0 {
        return format!("The cluster stays at {} a month.", monthly(before));
    }
    let sign = if change > 0.0 { "+" } else { "" };
    let share = if before > 0.0 { format!(" ({sign}{})", share(change, before, 1)) } else { String::new() };
    format!("The cluster goes from {} to {} a month{share}.", monthly(before), monthly(before + change))
}

fn launches(check: &CostCheck) -> String {
    match check.summary.new_nodes {
        0 => "No node has to be launched now.".into(),
        nodes => {
            let cost = monthly(check.summary.new_nodes_hourly_cost);
            format!("{} must be launched now, for {cost} a month.", counted(nodes, "node"))
        }
    }
}

fn basis(check: &CostCheck) -> String {
    let prices = check.summary.default_catalog.as_ref().map(|name| format!(" Catalog: the embedded {name}."));
    format!(
        "Each pod pays for its share of a well-filled node, even where room is idle today.{}",
        prices.unwrap_or_default()
    )
}
