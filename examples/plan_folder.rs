//! Plans the manifests of a folder with a deadline, and prints the nodes to launch.
//!
//! `cargo run --release --example plan_folder -- examples/shop`

use std::time::{Duration, Instant};

use podpack::{Catalog, Options, Snapshot, Solver};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = std::env::args().nth(1).ok_or("usage: plan_folder FOLDER")?;

    // A controller does this once, and the rest for each batch of pending pods.
    let catalog = Catalog::embedded("aws-us-east-1").ok_or("no such catalog")?;
    let solver = Solver::new();
    solver.prepare(&catalog);

    let mut builder = Snapshot::builder();
    builder.catalog(&catalog).path(folder)?;
    let snapshot = builder.build()?;

    let mut options = Options::default();
    options.deadline = Some(Instant::now() + Duration::from_secs(2));
    let solution = solver.solve(&snapshot, &options)?;

    for warning in snapshot.warnings().iter().chain(&solution.warnings) {
        eprintln!("warning: {warning}");
    }
    for node in &solution.plan.nodes {
        println!("launch {} in {} for ${} an hour", node.instance_type, node.zone, node.price);
    }
    for pod in &solution.plan.unschedulable {
        println!("no place for {}: {}", pod.pod, pod.message);
    }
    Ok(())
}
