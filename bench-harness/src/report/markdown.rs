//! Results as Markdown.

use anyhow::{Context, Result};

use super::format::printable;
use crate::results::{Results, Section, Table};

const OPENING: &str = "<!-- results: ";
const CLOSING: &str = "<!-- end -->";

pub fn table_markdown(table: &Table) -> String {
    let line = |cells: &[String]| {
        let cells = cells.iter().map(|cell| printable(cell).replace('|', "\\|").replace('<', "\\<"));
        format!("| {} |\n", cells.collect::<Vec<_>>().join(" | "))
    };
    let rule = format!("|{}\n", "---|".repeat(table.columns.len()));
    [line(&table.columns), rule].into_iter().chain(table.lines.iter().map(|cells| line(cells))).collect()
}

pub fn findings_table(section: &Section) -> Table {
    let lines = section.findings.iter();
    let lines =
        lines.map(|finding| vec![finding.target.clone(), finding.measured.clone(), finding.status.word().into()]);
    Table { lines: lines.collect(), ..Table::new(&["Target", "Measured", "Verdict"]) }
}

pub fn skipped_note(section: &Section) -> Option<String> {
    (!section.skipped.is_empty()).then(|| format!("Not run, and so not judged: {}.", section.skipped.join(", ")))
}

pub fn section_markdown(section: &Section) -> String {
    let findings = findings_table(section);
    let tables = [&findings, &section.table].into_iter().filter(|table| !table.lines.is_empty()).map(table_markdown);
    tables.chain(skipped_note(section).map(|note| note + "\n")).collect::<Vec<_>>().join("\n")
}

/// Replaces what lies between `<!-- results: ROW -->` and `<!-- end -->`, for each row that the results have.
pub fn fill(manual: &str, results: &Results) -> Result<String> {
    let mut blocks = manual.split(OPENING);
    let mut filled = blocks.next().unwrap_or_default().to_string();
    for block in blocks {
        let (name, rest) = block.split_once(" -->").context("a results marker is not closed")?;
        let (old, after) = rest.split_once(CLOSING).with_context(|| format!("the block {name:?} has no {CLOSING}"))?;
        let content = match results.sections.iter().find(|section| section.row == name) {
            Some(section) => format!("\n{}", section_markdown(section)),
            None if name == "hardware" => format!("\nMeasured on {} with {}.\n", results.date, results.hardware),
            None => old.into(),
        };
        filled += &format!("{OPENING}{name} -->{content}{CLOSING}{after}");
    }
    Ok(filled)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::Hardware;

    #[test]
    fn only_the_rows_that_ran_are_replaced() {
        let table = Table { lines: vec![vec!["a|b".into()]], ..Table::new(&["Name"]) };
        let sections = vec![Section { row: "fast".into(), table, ..Section::default() }];
        let results = Results { date: String::new(), hardware: Hardware::detect(), sections, measurements: Vec::new() };
        let manual =
            |fast| format!("x\n<!-- results: fast -->{fast}<!-- end -->\n<!-- results: limit -->y<!-- end -->");
        assert_eq!(fill(&manual("stale"), &results).unwrap(), manual("\n| Name |\n|---|\n| a\\|b |\n"));
        assert!(fill("<!-- results: fast -->", &results).is_err());
    }
}
