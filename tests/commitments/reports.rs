//! Coverage, unused commitment and expiry, as people see them.

use serde_json::{Value, json};

use crate::fixtures::*;

fn half_used() -> Vec<Value> {
    let spec = json!({"requirements": of_types(&["old"]), "hourly": 2.4, "discount": "40%", "end": "2026-06-13"});
    pending(2, &[commitment("<b>plan", spec)])
}

#[test]
fn the_table_shows_the_bill_and_each_commitment() {
    let table = podpack("solve -f -", &half_used()).stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    for words in [
        "This plan $2.400 $1,752",
        "At list prices $2.000",
        "<b>plan $2.400 $1.200 $2.000 in 12 days",
        "Commitments cover 100.0% of the on-demand cost. Unused: $876 a month.",
        "Expiring within 90 days: 1 commitment, covering $1,460 a month",
    ] {
        assert!(table.contains(words), "no {words:?} in {table}");
    }
}

#[test]
fn the_page_shows_them_as_text() {
    let page = podpack("solve -o html -f -", &half_used()).stdout;
    assert!(page.contains("&lt;b&gt;plan") && !page.contains("<b>plan"));
    assert!(page.contains("$876 unused") && page.contains("ends in 12 days") && page.contains("$1,752 a month"));
}

#[test]
fn a_diff_compares_the_bills() {
    let files = [2, 5].map(|pods| {
        let (file, objects) = (tempfile::NamedTempFile::new().unwrap(), pending(pods, &half_used()[3..]));
        std::fs::write(&file, plan("solve", &objects).to_string()).unwrap();
        file
    });
    let [before, after] = files.each_ref().map(|file| file.path().to_str().unwrap());
    let diff = podpack_testbed::run(env!("CARGO_BIN_EXE_podpack"), &["diff", before, after, "-o", "json"], "").json();
    assert_near(&diff["before"]["hourlyBill"], 2.4);
    assert_near(&diff["after"]["hourlyBill"], 3.3);
}
