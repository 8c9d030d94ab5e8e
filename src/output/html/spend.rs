//! Where the money goes: each node's price, shared out by what its pods request.

use std::io::{Result, Write};

use ahash::AHashMap;
use podpack_model::{Pod, Resources, keys};

use super::fleet::{ACCELERATORS, Fleet, FleetNode};
use super::markup::{Escaped, bar, monthly, percent};
use crate::output::text::{count, counted};

/// What is worth as much as one vCPU, roughly as clouds price them.
const GIB_PER_CPU: f64 = 8.0;
const CPUS_PER_ACCELERATOR: f64 = 32.0;

const ROWS_SHOWN: usize = 8;
const ROWS_UNFOLDED: usize = 200;

/// Dollars an hour.
#[derive(Clone, Copy, Default)]
struct Split {
    pods: f64,
    daemons: f64,
    idle: f64,
}

impl Split {
    fn total(self) -> f64 {
        self.pods + self.daemons + self.idle
    }

    fn add(&mut self, other: Self) {
        *self =
            Self { pods: self.pods + other.pods, daemons: self.daemons + other.daemons, idle: self.idle + other.idle };
    }

    fn bar(self, full: f64) -> String {
        bar(&[("pods", self.pods), ("daemons", self.daemons), ("idle", self.idle)], full)
    }
}

/// A row's name, and what tells it from others of that name.
type Account<'a> = (&'a str, &'a str, &'a str);

#[derive(Default)]
struct Spend<'a> {
    all: Split,
    pools: AHashMap<Account<'a>, Split>,
    namespaces: AHashMap<Account<'a>, Split>,
    workloads: AHashMap<Account<'a>, Split>,
}

impl<'a> Spend<'a> {
    fn charge(&mut self, node: &FleetNode<'a>, price: f64) {
        let (pods, daemons) =
            (node.pods.iter().map(|(pod, _)| worth(&pod.spec.requests)).sum::<f64>(), worth(&node.daemons));
        // A running node can be overcommitted, and its pods then share the whole price.
        let room = worth(&node.allocatable).max(pods + daemons);
        let rate = if room > 0.0 { price / room } else { 0.0 };
        let split =
            Split { pods: pods * rate, daemons: daemons * rate, idle: (price - (pods + daemons) * rate).max(0.0) };
        self.all.add(split);
        self.pools.entry((node.pool.unwrap_or("no pool"), "", "")).or_default().add(split);
        for (pod, _) in &node.pods {
            let share = worth(&pod.spec.requests) * rate;
            self.namespaces.entry((&pod.spec.namespace, "", "")).or_default().pods += share;
            self.workloads.entry(workload_of(pod)).or_default().pods += share;
        }
    }
}

/// In vCPUs.
fn worth(resources: &Resources) -> f64 {
    let amount = |name| resources.get(name).max(0) as f64;
    amount(keys::CPU) / 1000.0
        + amount(keys::MEMORY) / 1024f64.powi(3) / GIB_PER_CPU
        + ACCELERATORS.map(amount).iter().sum::<f64>() * CPUS_PER_ACCELERATOR
}

fn workload_of(pod: &Pod) -> Account<'_> {
    match &pod.owner {
        Some(owner) => (&owner.name, &pod.spec.namespace, &owner.kind),
        None => (pod.id.split_once('/').map_or(&pod.id, |(_, name)| name), &pod.spec.namespace, "Pod"),
    }
}

pub fn write(out: &mut dyn Write, fleet: &Fleet) -> Result<()> {
    let (mut spend, mut unpriced) = (Spend::default(), 0);
    for node in fleet.remaining() {
        match node.price {
            Some(price) => spend.charge(node, price),
            None => unpriced += 1,
        }
    }
    let all = spend.all;
    if all.total() <= 0.0 {
        return Ok(());
    }
    write!(
        out,
        r#"<section id="spend"><h2>Where the money goes</h2><div class="card"><div class="whole">{}<ul class="legend">"#,
        all.bar(all.total())
    )?;
    for (class, label, cost) in
        [("pods", "Workloads", all.pods), ("daemons", "Daemons", all.daemons), ("idle", "Idle room", all.idle)]
    {
        let share = percent(cost, all.total());
        write!(
            out,
            r#"<li><i class="{class}"></i>{label} <b>{}</b> <span class="muted">{share:.0}%</span></li>"#,
            monthly(cost)
        )?;
    }
    writeln!(out, r#"</ul></div><div class="accounts">"#)?;
    write_accounts(out, "pool", spend.pools)?;
    write_accounts(out, "namespace", spend.namespaces)?;
    write_accounts(out, "workload", spend.workloads)?;
    let unpriced = if unpriced > 0 {
        format!(" Left out for want of a price: {}.", counted(unpriced, "node"))
    } else {
        String::new()
    };
    writeln!(
        out,
        "</div></div><p class=\"note\">A month of the cluster as planned. Each node’s price is shared out by requests, \
         counting {GIB_PER_CPU} GiB as one vCPU and an accelerator as {CPUS_PER_ACCELERATOR}. \
         Namespaces and workloads are shown without daemons and idle room.{unpriced}</p></section>"
    )
}

fn write_accounts(out: &mut dyn Write, noun: &str, accounts: AHashMap<Account, Split>) -> Result<()> {
    let mut accounts = Vec::from_iter(accounts);
    accounts.sort_by(|(a, a_cost), (b, b_cost)| b_cost.total().total_cmp(&a_cost.total()).then(a.cmp(b)));
    let dearest = accounts.first().map_or(0.0, |(_, cost)| cost.total());
    let rows = |accounts: &[(Account, Split)]| -> String {
        let row = |&((name, namespace, kind), cost): &(Account, Split)| {
            let (name, namespace, total) = (Escaped(name), Escaped(namespace), monthly(cost.total()));
            let name = format!(
                r#"<span class="name" title="{} {name}">{name} <small>{namespace}</small></span>"#,
                Escaped(kind)
            );
            format!("<li>{name}<b>{total}</b>{}</li>\n", cost.bar(dearest))
        };
        accounts.iter().map(row).collect()
    };
    let sum = |accounts: &[(Account, Split)]| monthly(accounts.iter().map(|(_, cost)| cost.total()).sum());

    let (shown, folded) = accounts.split_at(accounts.len().min(ROWS_SHOWN));
    write!(out, r#"<div id="by-{noun}"><h3>By {noun}</h3><ol>{}</ol>"#, rows(shown))?;
    if !folded.is_empty() {
        let (listed, rest) = folded.split_at(folded.len().min(ROWS_UNFOLDED));
        write!(
            out,
            "<details><summary>{} more, {}</summary><ol>{}</ol>",
            count(folded.len()),
            sum(folded),
            rows(listed)
        )?;
        if !rest.is_empty() {
            write!(out, r#"<p class="note">and {} smaller, {}</p>"#, count(rest.len()), sum(rest))?;
        }
        write!(out, "</details>")?;
    }
    writeln!(out, "</div>")
}
