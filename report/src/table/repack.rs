//! A repack's removals, trade-offs and kept nodes, and the waves of a plan.

use std::collections::BTreeMap;
use std::io::{self, Write};

use podpack_model::{Plan, Text};

use crate::loads::Loads;
use crate::notes;
use crate::text::{Columns, HOURS_A_MONTH, count, counted, dollars, share, write_wrapped};

const MOST_WAVES: usize = 10;

/// The removals by reason, and the waves.
pub fn write_steps(out: &mut dyn Write, plan: &Plan, loads: &Loads) -> io::Result<()> {
    if notes::is_unsteered(plan) && !plan.nodes.is_empty() {
        let now = plan.waves.iter().flatten().next().map_or(0, |wave| wave.launch.len());
        writeln!(out, "\nWave 1 is {} of the {}.", count(now), counted(plan.nodes.len(), "new node"))?;
        return notes::UNSTEERED_STEPS.iter().try_for_each(|step| write_wrapped(out, "  ", step));
    }
    let Some(removals @ [_, ..]) = plan.removals.as_deref() else { return Ok(()) };
    let mut by_reason: BTreeMap<&str, usize> = BTreeMap::new();
    for removal in removals {
        *by_reason.entry(&removal.reason).or_default() += 1;
    }
    let reasons = by_reason.iter().map(|(reason, nodes)| format!("{} {}", count(*nodes), reason.to_lowercase()));
    writeln!(out)?;
    write_wrapped(out, "", &format!("Nodes removed: {}.", reasons.collect::<Vec<_>>().join(", ")))?;

    let waves = plan.waves.as_deref().unwrap_or_default();
    let mut table = Columns::new(&[">WAVE", ">LAUNCH", ">DRAIN", ">MOVES", "NODES DRAINED"]);
    for (wave, number) in waves.iter().zip(1..=MOST_WAVES) {
        let moves = loads.moves_off(&wave.drain);
        table.row([count(number), count(wave.launch.len()), count(wave.drain.len()), count(moves), few(&wave.drain)]);
    }
    table.write(out)?;
    if waves.len() > MOST_WAVES {
        writeln!(out, "... and {}; -o yaml lists all.", counted(waves.len() - MOST_WAVES, "more wave"))?;
    }
    Ok(())
}

/// As many of the names as fit beside the other columns.
fn few(names: &[Text]) -> String {
    const WIDTH: usize = 40;
    let mut width = 0;
    let fits = |name: &&Text| {
        width += name.len() + 2;
        width <= WIDTH
    };
    let shown = names.iter().take_while(fits).count().max(1).min(names.len());
    match names.len() - shown {
        0 => names.join(", "),
        rest => format!("{} +{}", names[..shown].join(", "), count(rest)),
    }
}

pub fn write_trade_offs(out: &mut dyn Write, plan: &Plan) -> io::Result<()> {
    let summary = &plan.summary;
    let (Some((current, _)), [_, ..]) = (summary.paid_before_and_after(), &summary.trade_offs[..]) else {
        return Ok(());
    };
    let mut table = Columns::new(&[">WITH --max-moves", ">SAVES MONTHLY", ">OF THE COST"]);
    for trade in &summary.trade_offs {
        let monthly = dollars(trade.hourly_saving * HOURS_A_MONTH, 0);
        table.row([count(trade.moves), monthly, share(trade.hourly_saving, current, 1)]);
    }
    writeln!(out)?;
    table.write(out)
}

/// Every node, since they were asked for.
pub fn write_stays(out: &mut dyn Write, plan: &Plan) -> io::Result<()> {
    if plan.stays.is_empty() {
        return Ok(());
    }
    let mut stays: Vec<_> = plan.stays.iter().collect();
    stays.sort_by_key(|stay| (&stay.reason, &stay.node));
    let mut table = Columns::new(&["NODE THAT STAYS", "REASON", ""]);
    for stay in stays {
        table.row([&*stay.node, &*stay.reason, &stay.message]);
    }
    writeln!(out)?;
    table.write(out)
}
