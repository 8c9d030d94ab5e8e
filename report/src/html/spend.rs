//! Where the money goes, today and as planned: each node's price, shared out by what its pods request.

use ahash::AHashMap;
use maud::{Markup, html};
use podpack_model::Pod;
use podpack_model::size::{CPUS_PER_ACCELERATOR, GIB_PER_CPU, in_cpus};

use super::markup::{bar, text};
use crate::allocation::price_per_cpu;
use crate::loads::{Change, Load, Loads};
use crate::text::{count, counted, monthly, share};

const ROWS_SHOWN: usize = 8;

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
        self.pods += other.pods;
        self.daemons += other.daemons;
        self.idle += other.idle;
    }

    fn bar(self, full: f64) -> Markup {
        bar(&[("workloads", self.pods), ("daemons", self.daemons), ("idle", self.idle)], full)
    }
}

/// The name of a pool, namespace or workload; then a workload's namespace and kind.
type Account<'a> = (&'a str, &'a str, &'a str);

/// Costs today and as planned, at these indices.
type Costs = [Split; 2];
const TODAY: usize = 0;
const PLANNED: usize = 1;

#[derive(Default)]
struct Spend<'a> {
    all: Costs,
    pools: AHashMap<Account<'a>, Costs>,
    namespaces: AHashMap<Account<'a>, Costs>,
    workloads: AHashMap<Account<'a>, Costs>,
}

impl<'a> Spend<'a> {
    fn charge(&mut self, when: usize, node: &Load<'a>) {
        let Some(price) = node.price else { return };
        let is_there = |change| when == PLANNED || matches!(change, Change::Stays | Change::MovesTo(_));
        let held = || node.pods.iter().filter(|(_, change)| is_there(*change)).map(|&(pod, _)| pod);
        let (pods, daemons) = (held().map(|pod| in_cpus(&pod.spec.requests)).sum::<f64>(), in_cpus(&node.daemons));
        let rate = price_per_cpu(price, &node.allocatable, pods + daemons);
        let split =
            Split { pods: pods * rate, daemons: daemons * rate, idle: (price - (pods + daemons) * rate).max(0.0) };
        self.all[when].add(split);
        self.pools.entry((node.pool.unwrap_or("no pool"), "", "")).or_default()[when].add(split);
        for pod in held() {
            let cost = in_cpus(&pod.spec.requests) * rate;
            self.namespaces.entry((&pod.spec.namespace, "", "")).or_default()[when].pods += cost;
            self.workloads.entry(workload_of(pod)).or_default()[when].pods += cost;
        }
    }
}

fn workload_of(pod: &Pod) -> Account<'_> {
    match &pod.owner {
        Some(owner) => (&owner.name, &pod.spec.namespace, &owner.kind),
        None => (pod.id.split_once('/').map_or(&pod.id, |(_, name)| name), &pod.spec.namespace, "Pod"),
    }
}

pub fn section(loads: &Loads) -> Markup {
    let mut spend = Spend::default();
    loads.before().for_each(|node| spend.charge(TODAY, node));
    loads.after().for_each(|node| spend.charge(PLANNED, node));
    let [today, planned] = spend.all;
    let (full, has_today) = (today.total().max(planned.total()), today.total() > 0.0);
    let unpriced = loads.nodes.iter().filter(|node| node.price.is_none()).count();
    html! {
        @if full > 0.0 {
            section #spend {
                h2 { "Where the money goes, a month" }
                div .card {
                    @if has_today { (whole("All nodes today", today, full)) }
                    (whole("All nodes as planned", planned, full))
                    div .columns {
                        (accounts("pool", spend.pools, has_today))
                        (accounts("namespace", spend.namespaces, has_today))
                        (accounts("workload", spend.workloads, has_today))
                    }
                }
                p .note {
                    "Each node’s price is shared out by requests, counting " (GIB_PER_CPU) " GiB as one vCPU and an "
                    "accelerator as " (CPUS_PER_ACCELERATOR) ". Namespaces and workloads are shown without daemons and idle room."
                    @if unpriced > 0 { " Left out for want of a price: " (counted(unpriced, "node")) "." }
                }
            }
        }
    }
}

fn whole(title: &str, split: Split, full: f64) -> Markup {
    let parts = [
        ("workloads", "Workloads", split.pods),
        ("daemons", "Daemons", split.daemons),
        ("idle", "Idle room", split.idle),
    ];
    html! {
        div .whole {
            h3 { (title) ": " (monthly(split.total())) }
            (split.bar(full))
            ul .legend {
                @for (class, label, cost) in parts {
                    li { i class=(class) {} (label) " " b { (monthly(cost)) } " " span .muted { (share(cost, split.total(), 0)) } }
                }
            }
        }
    }
}

fn accounts(noun: &str, accounts: AHashMap<Account, Costs>, has_today: bool) -> Markup {
    let mut accounts = Vec::from_iter(accounts);
    accounts.sort_by(|(a, a_costs), (b, b_costs)| {
        b_costs[PLANNED].total().total_cmp(&a_costs[PLANNED].total()).then(a.cmp(b))
    });
    let dearest = accounts.first().map_or(0.0, |(_, costs)| costs[PLANNED].total());
    let list = |accounts: &[(Account, Costs)]| {
        html! {
            ol .accounts {
                @for ((name, namespace, kind), [today, planned]) in accounts {
                    li data-key={ @if !namespace.is_empty() { (text(namespace)) "/" } (text(name)) } data-kind=(noun) {
                        span title=(text(kind)) { (text(name)) " " small { (text(namespace)) } } " "
                        span .word { @if has_today { small { (monthly(today.total())) " today →" } " " } b { (monthly(planned.total())) } }
                        (planned.bar(dearest))
                    }
                }
            }
        }
    };
    let (shown, folded) = accounts.split_at(accounts.len().min(ROWS_SHOWN));
    html! {
        div id={ "by-" (noun) } {
            h3 { "By " (noun) }
            (list(shown))
            @if !folded.is_empty() {
                details {
                    summary { (count(folded.len())) " more, " (monthly(folded.iter().map(|(_, costs)| costs[PLANNED].total()).sum())) }
                    (list(folded))
                }
            }
        }
    }
}
