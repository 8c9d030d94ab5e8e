//! A run as one self-contained HTML page.

use super::format::{self, escape_html};
use super::markdown::{findings_table, skipped_note};
use super::plots;
use crate::results::{Measurement, Results, Table};

const STYLE: &str = "
:root { color-scheme: light dark }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 78rem; margin: 2rem auto; padding: 0 1rem }
svg { max-width: 100%; height: auto }
table { border-collapse: collapse; margin: 1rem 0; display: block; overflow-x: auto }
th, td { padding: .25rem .7rem; text-align: left; border-bottom: 1px solid #8884; font-variant-numeric: tabular-nums }
.met { color: light-dark(#067647, #5fd49a) }
.missed { color: light-dark(#b42318, #ff8a80); font-weight: 600 }
";

pub fn page(results: &Results) -> String {
    let setup = escape_html(&format!("{}, {}. Costs are dollars an hour.", results.date, results.hardware));
    let mut body = format!("<h1>podpack benchmarks</h1>\n<p>{setup}</p>\n");
    body.extend(
        [plots::cost_against_time(results), plots::time_against_size(results)].iter().flat_map(|plot| plot.draw()),
    );
    for section in &results.sections {
        body += &format!("<h2>{}</h2>\n", escape_html(&section.row));
        body.extend([table(&findings_table(section)), table(&section.table)]);
        body.extend(skipped_note(section).map(|note| format!("<p>{}</p>\n", escape_html(&note))));
    }
    body += "<h2>Every measurement</h2>\n<p>Medians over the repeats; ± is half their range.</p>\n";
    body += &table(&measurements_table(&results.measurements));
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width\">\n<title>podpack benchmarks</title>\n\
         <style>{STYLE}</style>\n{body}</html>\n"
    )
}

fn measurements_table(measurements: &[Measurement]) -> Table {
    let line = |measurement: &Measurement| {
        let costs = measurement.spread(|sample| sample.cost);
        vec![
            measurement.scenario.clone(),
            measurement.solver.clone(),
            measurement.samples.len().to_string(),
            format::cost(measurement),
            format::percent(costs.and_then(|costs| format::over(Some(costs.most), Some(costs.least)))),
            format::percent(measurement.gap()),
            format::time(measurement),
            format::seconds(measurement.median(|sample| Some(sample.cpu_seconds))),
            format::memory(measurement.peak_bytes()),
            measurement.fault().unwrap_or_default().into(),
        ]
    };
    let columns =
        ["Scenario", "Solver", "Repeats", "Cost", "Its range", "Gap", "Solve time", "CPU time", "Peak memory", "Fault"];
    Table { lines: measurements.iter().map(line).collect(), ..Table::new(&columns) }
}

fn table(table: &Table) -> String {
    if table.lines.is_empty() {
        return String::new();
    }
    let cell = |text: &String| match text.as_str() {
        "met" | "missed" => format!("<td class=\"{text}\">{text}"),
        _ => format!("<td>{}", with_code(text)),
    };
    let head: String = table.columns.iter().map(|name| format!("<th>{}", with_code(name))).collect();
    let lines: String =
        table.lines.iter().map(|line| format!("<tr>{}\n", line.iter().map(cell).collect::<String>())).collect();
    format!("<table>\n<tr>{head}\n{lines}</table>\n")
}

/// Escaped, with Markdown's code spans as elements.
fn with_code(text: &str) -> String {
    let span =
        |(index, part): (usize, &str)| if index % 2 == 1 { format!("<code>{part}</code>") } else { String::from(part) };
    escape_html(text).split('`').enumerate().map(span).collect()
}
