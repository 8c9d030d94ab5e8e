//! `podpack explain`.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;

use ahash::AHashSet;
use anyhow::{Context, Result, bail};
use podpack_encoder::{CatalogCache, Problem};
use podpack_model::{Plan, PlannedNode, Pod, Reason, Snapshot, Text};
use podpack_report::Document;
use podpack_report::text::{counted, dollars, printable, write_wrapped};
use podpack_solver::explain::{Analysis, PlanAnalyzer};
use serde::Serialize;

use crate::cli::input::{InputFlags, is_standard_input, load_plan};
use crate::cli::solver_flags::{RepackFlags, SolverFlags};
use crate::cli::{Exit, foreground};
use crate::output::{self, PlainFormat};

/// The most workloads that a node's explanation names.
const MOST_WORKLOADS: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    /// A pod as NAMESPACE/NAME or NAME, or a node; put `pod/` or `node/` in front where both have the name
    #[arg(value_name = "NAME")]
    name: Option<String>,
    /// Explain this saved plan, and do not make one
    #[arg(long, value_name = "FILE", conflicts_with = "repack")]
    plan: Option<PathBuf>,
    /// Explain the plan of `repack`, which is the default for a running pod or an existing node
    #[arg(long)]
    repack: bool,
    /// What to print
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: PlainFormat,
    #[command(flatten)]
    input: InputFlags,
    #[command(flatten)]
    solver: SolverFlags,
    #[command(flatten)]
    repack_flags: RepackFlags,
}

#[derive(Clone, Copy)]
enum Subject<'a> {
    Pending(&'a Pod),
    /// With the index of its node.
    Running(&'a Pod, usize),
    Existing(usize),
    Planned(&'a PlannedNode),
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Explanation {
    #[serde(skip_serializing_if = "Option::is_none")]
    pod: Option<Text>,
    /// The node that was asked about, or the one that the pod ends on.
    #[serde(skip_serializing_if = "Option::is_none")]
    node: Option<Text>,
    /// Why the pod has no place.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<Reason>,
    summary: String,
    findings: Vec<String>,
    pools: Vec<PoolLine>,
}

#[derive(Serialize)]
struct PoolLine {
    name: Text,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<Reason>,
    message: String,
}

pub fn run(mut args: Args) -> Result<Exit> {
    let name = take_name(&mut args)?;
    let snapshot = args.input.load_for(args.input.read_options(), &args.solver.options())?;
    let options = args.solver.options();
    let plan = match &args.plan {
        Some(path) => load_plan(path)?,
        None => {
            let is_running =
                matches!(matching(&name, &snapshot, &[])[..], [Subject::Running(..) | Subject::Existing(_)]);
            let repack = (args.repack || is_running).then(|| args.repack_flags.settings());
            let plan = foreground::plan(&snapshot, options.clone(), repack.as_ref())?;
            podpack::pipeline::solve_warnings(&snapshot, &plan).iter().for_each(output::warn);
            plan
        }
    };
    let subject = find(&name, &snapshot, &plan)?;
    let problem = drained(Problem::encode(&snapshot, &options.settings, &CatalogCache::default())?, &plan)?;
    let explainer = Explainer { snapshot: &snapshot, plan: &plan, problem: &problem };
    let explanation = explainer.explain(subject);
    let mut warnings = snapshot.warnings.clone();
    warnings.extend(plan.warnings.iter().filter(|warning| !snapshot.warnings.contains(warning)).cloned());
    args.output.print(&Document::new("Explanation", &explanation, &warnings), |out| write_text(out, &explanation))?;
    Ok(Exit::Done)
}

/// `-f` takes several paths, so a name written straight after them arrives as the last.
fn take_name(args: &mut Args) -> Result<String> {
    let follows_a_path = args.input.files.len() > 1;
    let is_no_path = |last: &mut PathBuf| follows_a_path && !is_standard_input(last) && !last.exists();
    let name = args.name.take().or_else(|| Some(args.input.files.pop_if(is_no_path)?.to_string_lossy().into_owned()));
    name.context("name a pod or a node, as in `podpack explain default/web-0 -f PATH`")
}

fn matching<'a>(name: &str, snapshot: &'a Snapshot, planned: &'a [PlannedNode]) -> Vec<Subject<'a>> {
    let pods = |is_it: &dyn Fn(&Pod) -> bool| -> Vec<Subject<'a>> {
        let running =
            snapshot.nodes.iter().enumerate().flat_map(|(at, node)| node.pods.iter().map(move |pod| (pod, at)));
        let running = running.filter(|(pod, _)| is_it(pod)).map(|(pod, node)| Subject::Running(pod, node));
        snapshot.pending.iter().filter(|pod| is_it(pod)).map(Subject::Pending).chain(running).collect()
    };
    let (pod_name, node_name) = (name.strip_prefix("pod/").unwrap_or(name), name.strip_prefix("node/").unwrap_or(name));
    let mut found = pods(&|pod| *pod.id == *name);
    if found.is_empty() {
        found = pods(&|pod| *pod.id == *pod_name || pod.id.split_once('/').is_some_and(|(_, bare)| bare == pod_name));
        let mut existing = snapshot.nodes.iter();
        let existing = existing.position(|node| *node.name == *node_name || node.claim.as_deref() == Some(node_name));
        found.extend(existing.map(Subject::Existing));
        found.extend(planned.iter().find(|node| *node.name == *node_name).map(Subject::Planned));
    }
    found
}

fn find<'a>(name: &str, snapshot: &'a Snapshot, plan: &'a Plan) -> Result<Subject<'a>> {
    const SHOWN: usize = 3;
    let spelt = |subject: &Subject| match subject {
        Subject::Pending(pod) | Subject::Running(pod, _) => format!("pod/{}", pod.id),
        Subject::Existing(node) => format!("node/{}", snapshot.nodes[*node].name),
        Subject::Planned(node) => format!("node/{}", node.name),
    };
    match &matching(name, snapshot, &plan.nodes)[..] {
        [subject] => Ok(*subject),
        [] => {
            let pods = snapshot.pending.iter().chain(snapshot.nodes.iter().flat_map(|node| &node.pods));
            let nodes = snapshot.nodes.iter().map(|node| &node.name).chain(plan.nodes.iter().map(|node| &node.name));
            let stem = name.rsplit('/').next().unwrap_or(name);
            let similar = pods.map(|pod| &pod.id).chain(nodes).filter(|known| known.contains(stem)).take(SHOWN);
            let similar = similar.map(|known| &**known).collect::<Vec<_>>().join(", ");
            let hint = if similar.is_empty() { similar } else { format!("; similar names: {similar}") };
            bail!("no pod or node is called {name}{hint}")
        }
        many => bail!("{name} could be {}", many.iter().take(SHOWN).map(spelt).collect::<Vec<_>>().join(" or ")),
    }
}

/// The cluster as a repack's new placements find it: removed nodes closed, and their pods pending.
fn drained(problem: Problem, plan: &Plan) -> Result<Problem> {
    let removed: AHashSet<&str> = plan.removals.iter().flatten().map(|removal| &*removal.node).collect();
    let mut edit = problem.edit();
    for (at, node) in problem.snapshot.nodes.iter().enumerate() {
        if removed.contains(&*node.name) && !node.deleting {
            edit.vacate_node(at, |pod| !pod.belongs_to_node());
        }
    }
    Ok(edit.finish()?)
}

struct Explainer<'a> {
    snapshot: &'a Snapshot,
    plan: &'a Plan,
    problem: &'a Problem,
}

impl Explainer<'_> {
    fn explain(&self, subject: Subject) -> Explanation {
        let analyzer = PlanAnalyzer::new(self.problem, self.plan);
        let (mut explanation, analysis) = match subject {
            Subject::Pending(pod) => (self.pod(pod, None), self.analysis_of(pod, &analyzer)),
            Subject::Running(pod, node) => (self.pod(pod, Some(node)), self.analysis_of(pod, &analyzer)),
            Subject::Existing(node) => {
                let name = &self.snapshot.nodes[node].name;
                (self.node(name, self.outcome_for(node)), analyzer.of_node(name))
            }
            Subject::Planned(node) => {
                (self.node(&node.name, format!("{} is {}", node.name, launched(node))), analyzer.of_node(&node.name))
            }
        };
        let Analysis { findings, pools } = analysis.unwrap_or_default();
        explanation.findings.extend(findings);
        explanation.pools =
            pools.into_iter().map(|it| PoolLine { name: it.pool, reason: it.reason, message: it.message }).collect();
        explanation
    }

    fn analysis_of(&self, pod: &Pod, analyzer: &PlanAnalyzer) -> Option<Analysis> {
        Some(analyzer.of_pod(self.problem.snapshot.pending.iter().position(|pending| pending.id == pod.id)?))
    }

    fn pod(&self, pod: &Pod, running_on: Option<usize>) -> Explanation {
        let (id, mut explanation) = (&pod.id, Explanation { pod: Some(pod.id.clone()), ..Explanation::default() });
        explanation.findings.extend(running_on.map(|node| format!("{}.", self.outcome_for(node))));
        let from = running_on.map(|node| &self.snapshot.nodes[node].name);
        explanation.summary = if let Some(placement) = self.plan.placements.iter().find(|it| it.pod == *id) {
            if !placement.relaxed.is_empty() {
                explanation.findings.push(format!("Preferences given up: {}.", placement.relaxed.join(", ")));
            }
            explanation.node = Some(placement.node.clone());
            let planned = self.plan.nodes.iter().find(|node| node.name == placement.node);
            let going = from.map_or("goes".into(), |from| format!("moves from {from}"));
            format!("{id} {going} to {}, {}.", placement.node, planned.map_or("an existing node".into(), launched))
        } else if let Some(failure) = self.plan.unschedulable.iter().find(|it| it.pod == *id) {
            explanation.reason = Some(failure.reason);
            format!("{id} has no place ({:?}): {}.", failure.reason, failure.message)
        } else {
            match from {
                Some(node) if self.removal(node).is_some() => format!("{id} ends with its node, {node}."),
                Some(node) => {
                    explanation.node = Some(node.clone());
                    format!("{id} stays on {node}.")
                }
                None => format!("{id} is pending, and the plan does not mention it."),
            }
        };
        explanation
    }

    fn node(&self, name: &Text, summary: String) -> Explanation {
        let placed = |is_it: &dyn Fn(&podpack_model::Placement) -> bool| -> AHashSet<&str> {
            self.plan.placements.iter().filter(|it| is_it(it)).map(|it| &*it.pod).collect()
        };
        let arriving = self.workloads("It takes", &placed(&|placement| placement.node == *name));
        let leaving = self.workloads("It gives up", &placed(&|placement| placement.from.as_ref() == Some(name)));
        let findings = arriving.into_iter().chain(leaving).collect();
        Explanation { node: Some(name.clone()), summary: summary + ".", findings, ..Explanation::default() }
    }

    /// `It takes 5 pods: 3 of Deployment default/web, ...`.
    fn workloads(&self, verb: &str, pods: &AHashSet<&str>) -> Option<String> {
        let mut counts = BTreeMap::<_, usize>::new();
        for pod in self.problem.snapshot.pending.iter().filter(|pod| pods.contains(&*pod.id)) {
            let owner = pod.owner.as_ref().map(|it| format!("{} {}/{}", it.kind, pod.spec.namespace, it.name));
            *counts.entry(owner.ok_or(&pod.id)).or_default() += 1;
        }
        let mut counts: Vec<_> = counts.into_iter().collect();
        counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        let named = counts.iter().take(MOST_WORKLOADS).map(|(workload, count)| match workload {
            Ok(workload) => format!("{count} of {workload}"),
            Err(pod) => pod.to_string(),
        });
        let more = if counts.len() > MOST_WORKLOADS { ", and others" } else { "" };
        let (total, named) = (counted(pods.len(), "pod"), named.collect::<Vec<_>>().join(", "));
        (!pods.is_empty()).then(|| format!("{verb} {total}: {named}{more}."))
    }

    fn removal(&self, node: &Text) -> Option<&Text> {
        Some(&self.plan.removals.as_ref()?.iter().find(|removal| removal.node == *node)?.reason)
    }

    /// What the plan does with an existing node, and why.
    fn outcome_for(&self, node: usize) -> String {
        let node = &self.snapshot.nodes[node];
        let name = &node.name;
        match (self.removal(name), self.plan.stays.iter().find(|stay| stay.node == *name)) {
            (Some(reason), _) => {
                let price = node.price.map(|price| format!("; it costs {} an hour", dollars(price.dollars(), 4)));
                format!("{name} is removed ({reason}){}", price.unwrap_or_default())
            }
            (None, Some(stay)) => format!("{name} stays ({}): {}", stay.reason, stay.message),
            _ if node.deleting => format!("{name} is being deleted already, and takes no pods"),
            _ if self.plan.removals.is_none() => format!("{name} stays, as only a repack removes nodes"),
            _ => format!("{name} stays; a plan saved with --stays would say why"),
        }
    }
}

fn launched(node: &PlannedNode) -> String {
    let PlannedNode { node_pool, instance_type, zone, capacity_type, price, .. } = node;
    format!("a new {instance_type} of pool {node_pool} ({zone}, {capacity_type}, {} an hour)", dollars(*price, 4))
}

fn write_text(out: &mut dyn Write, explanation: &Explanation) -> Result<()> {
    for paragraph in std::iter::once(&explanation.summary).chain(&explanation.findings) {
        write_wrapped(out, "", paragraph)?;
    }
    for PoolLine { name, reason, message } in &explanation.pools {
        let verdict = reason.map_or("possible".into(), |reason| format!("{reason:?}"));
        writeln!(out, "\nPool {}: {verdict}", printable(name))?;
        write_wrapped(out, "  ", message)?;
    }
    Ok(())
}
