//! The advice as a table.

use std::io::Write;

use anyhow::Result;
use podpack_report::text::{Columns, dollars, monthly, share, write_wrapped};

use super::advice::{Advice, LowerLoad, Outcome};

pub fn write(out: &mut dyn Write, advice: &Advice) -> Result<()> {
    let Advice { discount_percent, hourly_commitment, mean, snapshots, lower_load } = advice;
    let headline = match *hourly_commitment > 0.0 {
        true => format!(
            "Commit {} an hour at {discount_percent}% off. After repacking, that saves {} a month, {} of the bill.",
            dollars(*hourly_commitment, 3),
            monthly(mean.hourly_saving),
            share(mean.hourly_saving, mean.hourly_bill_without, 1),
        ),
        false => format!("Buy nothing: after repacking, no commitment at {discount_percent}% off lowers the bill."),
    };
    write_wrapped(out, "", &headline)?;

    let mut table = Columns::new(&["HOURLY BILL", ">HOURS", ">TODAY", ">REPACKED", ">COMMITTED", ">UNUSED"]);
    let mut row = |name: &str, hours: String, today: String, outcome: &Outcome| {
        let amounts =
            [outcome.hourly_bill_without, outcome.hourly_bill, outcome.unused_hourly].map(|it| dollars(it, 3));
        table.row([name.into(), hours, today].into_iter().chain(amounts));
    };
    for period in snapshots {
        row(&period.name, period.hours.to_string(), dollars(period.current_hourly_bill, 3), &period.outcome);
    }
    let hours: f64 = snapshots.iter().map(|period| period.hours).sum();
    let today = snapshots.iter().map(|period| period.hours * period.current_hourly_bill).sum::<f64>() / hours;
    row("Mean", String::new(), dollars(today, 3), mean);
    row("With a fifth less load", String::new(), String::new(), &lower_load.mean);
    writeln!(out)?;
    table.write(out)?;
    if *hourly_commitment > 0.0 {
        writeln!(out)?;
        write_wrapped(out, "", &risk(lower_load))?;
    }
    Ok(())
}

fn risk(LowerLoad { mean, best_hourly_commitment, hourly_loss }: &LowerLoad) -> String {
    let against_nothing = match mean.hourly_saving >= 0.0 {
        true => format!("it still saves {}", monthly(mean.hourly_saving)),
        false => format!("it costs {} more", monthly(-mean.hourly_saving)),
    };
    format!(
        "If the load falls by a fifth, the loss is {} a month against committing {} an hour, which would then be best. \
         Against buying nothing, {against_nothing} a month.",
        monthly(*hourly_loss),
        dollars(*best_hourly_commitment, 3),
    )
}
