//! `podpack apply`.

use std::io::{self, IsTerminal, Write};

use anyhow::{Result, ensure};
use jiff::SignedDuration;
use podpack_cluster::apply::{self, Applied, Prompt, Tally, watchdog};
use podpack_model::{Plan, Snapshot};
use podpack_report::text::{count, counted, dollars, write_wrapped};
use podpack_report::{Provenance, Report, table};

use crate::cli::Exit;
use crate::cli::run_flags::{RunFlags, say};
use crate::output::{self, PlainFormat};

#[derive(clap::Args)]
// Budgets must hold by the real clock, for the real replicas.
#[command(mut_arg("now", |now| now.requires("dry_run")), mut_arg("scale", |scale| scale.requires("dry_run")))]
#[command(mut_arg("keep_spot_share", |keep| keep.default_value("true")))]
pub struct Args {
    /// Do not ask; required without a terminal
    #[arg(short, long)]
    yes: bool,
    /// Show the plan, and write nothing to the cluster
    #[arg(long)]
    dry_run: bool,
    /// Undo what an unfinished run left on the cluster
    #[arg(long, conflicts_with = "dry_run")]
    abort: bool,
    /// Be the process that frees the cluster if a run is killed
    #[arg(long, hide = true)]
    watchdog: bool,
    /// What to print; json and yaml give the first plan, at the end
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: PlainFormat,
    #[command(flatten)]
    run: RunFlags,
    #[arg(skip)]
    provenance: Provenance,
}

pub fn run(args: Args, provenance: &Provenance) -> Result<Exit> {
    let mut args = Args { provenance: provenance.clone(), ..args };
    args.provenance.flags.retain(|flag| !matches!(&*flag.typed, "--yes" | "--dry-run"));
    let connection = args.run.cluster.connection();
    if args.watchdog {
        return watchdog::wait_and_release(&connection).map(|()| Exit::Done);
    }
    ensure!(args.run.cluster.names_a_cluster(), "say which cluster to change, with --kubeconfig or --context");
    if args.abort {
        let aborted = apply::abort(&connection, args.run.timeout, say)?;
        let done = |removed| {
            say(&format!("Nothing of podpack is left on the cluster; {} removed.", counted(removed, "unused node")))
        };
        return Ok(exit_after(aborted.map(done).err()));
    }
    ensure!(
        args.yes || args.dry_run || io::stdin().is_terminal(),
        "there is no terminal to ask on: give --yes, or --dry-run"
    );

    let settings = args.run.settings()?;
    if args.dry_run {
        args.print(apply::preview(&connection, &settings, &args.run, &args)?)?;
        return Ok(Exit::Done);
    }
    let Applied { plan, tally, stopped } = apply::apply(&connection, &settings, &args.run, &args)?;
    let exit = exit_after(stopped);
    if let Some(plan) = plan {
        let work = if tally == Tally::default() { "No pod was moved.".into() } else { work_done(tally) };
        args.to_reader(|out| Ok(writeln!(out, "{work}\n{}", costs(&plan))?))?;
        args.print(plan)?;
    }
    Ok(exit)
}

fn exit_after(stopped: Option<anyhow::Error>) -> Exit {
    stopped.inspect(|cause| output::error(format_args!("stopped: {cause:#}"))).map_or(Exit::Done, |_| Exit::Stopped)
}

fn work_done(Tally { launched, removed, evicted, landed_as_planned, pending_placed }: Tally) -> String {
    let pending = if pending_placed == 0 {
        String::new()
    } else {
        format!("; {} placed", counted(pending_placed, "pending pod"))
    };
    let (launched, removed, landed, evicted) =
        (counted(launched, "node"), count(removed), count(landed_as_planned), count(evicted));
    format!("Launched {launched} and removed {removed}; {landed} of {evicted} moved pods landed as planned{pending}.")
}

fn costs(Plan { summary, .. }: &Plan) -> String {
    let shown = |amounts: [Option<f64>; 3]| {
        amounts.map(|cost| cost.map_or_else(|| "an unknown amount".into(), |cost| dollars(cost, 2)))
    };
    if summary.current_hourly_bill.is_some() {
        let [before, planned, now] =
            shown([summary.current_hourly_bill, summary.resulting_hourly_bill, summary.realised_hourly_bill]);
        return format!("The bill was {before} an hour. The plan was {planned}, and the bill is now {now}.");
    }
    let [before, planned, now] =
        shown([summary.current_hourly_cost, summary.resulting_hourly_cost, summary.realised_hourly_cost]);
    format!("The cluster cost {before} an hour. The plan was {planned}, and it now costs {now}.")
}

impl Args {
    /// Writes what is for a person: to standard output, unless that is kept for the plan as a document.
    fn to_reader(&self, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        if self.output == PlainFormat::Table { output::to_stdout(write) } else { write(&mut io::stderr()) }
    }

    fn print(&self, mut plan: Plan) -> Result<()> {
        self.run.repack.drop_unasked(&mut plan);
        self.output.print(&plan, |_| Ok(()))
    }
}

impl Prompt for Args {
    fn show(&self, snapshot: &Snapshot, plan: &Plan) -> Result<()> {
        plan.warnings.iter().for_each(output::warn);
        let report = Report {
            snapshot,
            plan,
            provenance: &self.provenance,
            free_choice: None,
            list_stays: self.run.repack.stays,
        };
        self.to_reader(|out| {
            table::write(out, &report)?;
            let prices = self.run.prices();
            let (charge, each) = (dollars(prices.charge(plan), 2), dollars(prices.eviction, 2));
            let [overlap, payback] = [prices.overlap, prices.payback].map(SignedDuration::try_from);
            let note = format!(
                "The plan is charged {charge} once: {each} an eviction, and {:#} of its new nodes. \
                 Moves that would not earn their charge within {:#} are left out.",
                overlap?, payback?
            );
            writeln!(out)?;
            Ok(write_wrapped(out, "", &note)?)
        })
    }

    fn confirm(&self) -> Result<bool> {
        if self.yes {
            return Ok(true);
        }
        write!(io::stderr(), "Carry this plan out? [y/N] ")?;
        let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
        Ok(matches!(&*answer.trim().to_lowercase(), "y" | "yes"))
    }
}
