//! A compressed day, played at the same time on a cluster with Karpenter alone and on others with `podpack operate`.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use podpack_testbed::Server;

use super::cluster::Cluster;
use super::fleet::Fleet;
use super::floor::hourly_bounds;
use super::load::{self, HOURS};
use super::record::{Evictions, Record};
use super::setup::Setup;
use crate::files;
use crate::report::format::{change, over};
use crate::report::svg::{Axis, Plot, Point, Series};

/// The flags of `operate` that it compares with the real clock, and their defaults in minutes.
const CLOCK_FLAGS: [(&str, u32); 5] =
    [("--interval", 5), ("--settle", 5), ("--eviction-window", 60), ("--overlap", 10), ("--payback", 24 * 60)];
const POINTS_AN_HOUR: usize = 4;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    setup: Setup,
    /// How long an hour of the day lasts.
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = clap::value_parser!(u64).range(1..=3600))]
    hour: u64,
    /// What `podpack operate` charges an eviction. Each use adds a cluster.
    #[arg(long = "eviction-price", value_name = "DOLLARS", default_value = "0.05")]
    eviction_prices: Vec<f64>,
    /// Play one side only, where the cores cannot carry both or the other's figures are known.
    #[arg(long, value_name = "SIDE")]
    only: Option<Only>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Only {
    Karpenter,
    Operate,
}

/// One of the clusters that are compared.
struct Side {
    name: String,
    folder: PathBuf,
    /// `None` where Karpenter is alone.
    eviction_price: Option<f64>,
    // Declared before the cluster, so that it stops first.
    operate: Option<Server>,
    cluster: Cluster,
}

/// What happened on a side, and when by its record's clock.
struct Played {
    name: String,
    record: Record,
    day: Range<f64>,
    evictions: Evictions,
}

impl Played {
    fn bill(&self) -> f64 {
        self.record.mean_cost(&self.day) * HOURS as f64
    }
}

/// Prints a Markdown table, and draws `day.svg` and `evictions.svg` in each fleet's folder.
pub fn run(args: &Args) -> Result<()> {
    println!(
        "| Fleet | Run by | Bill, $ | Against Karpenter | Evictions | Of those, podpack's | Pod-seconds pending |"
    );
    println!("|---|---|{}", "---:|".repeat(5));
    for name in &args.setup.scenarios {
        let fleet = args.setup.fleet(name)?;
        let bounds = hourly_bounds(&fleet)?;
        let played = play(args, &fleet, start_sides(args, &fleet)?)?;
        let alone = (args.only != Some(Only::Operate)).then(|| played[0].bill());
        for side in &played {
            let against = change(over(Some(side.bill()), alone));
            let (all, podpacks) = (side.evictions.total(), side.evictions.by_podpack);
            let (bill, pending) = (side.bill(), side.record.pending_seconds(&side.day));
            println!("| {name} | {} | {bill:.2} | {against} | {all} | {podpacks} | {pending:.0} |", side.name);
        }
        let least: f64 = bounds.iter().sum();
        let against = change(over(Some(least), alone));
        println!("| {name} | The lower bound of each hour | {least:.2} | {against} | – | – | – |");
        draw(&played, &bounds, &args.setup.folder(&fleet))?;
    }
    Ok(())
}

/// Karpenter alone comes first.
fn start_sides(Args { setup, eviction_prices, only, .. }: &Args, fleet: &Fleet) -> Result<Vec<Side>> {
    let saved = &setup.prepare(fleet)?;
    let prices = [None].into_iter().chain(eviction_prices.iter().copied().map(Some)).enumerate();
    let prices = prices.filter(|(_, price)| only.is_none_or(|only| price.is_some() == (only == Only::Operate)));
    let start = |number: usize, eviction_price: Option<f64>| -> Result<Side> {
        let name = eviction_price.map_or("Karpenter alone".into(), |price| format!("operate at ${price}"));
        let folder = setup.fresh_folder(fleet, &format!("day-{number}"))?;
        Ok(Side { name, cluster: setup.resume(fleet, saved, &folder)?, folder, eviction_price, operate: None })
    };
    thread::scope(|scope| {
        let starting = Vec::from_iter(prices.map(|(number, price)| scope.spawn(move || start(number, price))));
        starting.into_iter().map(|side| side.join().expect("starting a cluster does not panic")).collect()
    })
}

fn play(args: &Args, fleet: &Fleet, mut sides: Vec<Side>) -> Result<Vec<Played>> {
    let hour = Duration::from_secs(args.hour);
    let mut starts = Vec::new();
    for side in &mut sides {
        starts.push((side.cluster.record()?.evictions(), side.cluster.now()));
    }
    for side in &mut sides {
        let Some(price) = side.eviction_price else { continue };
        side.operate = Some(start_operate(&args.setup.podpack()?, side, hour, price)?);
    }
    eprintln!("{}: playing the day", fleet.scenario);
    let began = Instant::now();
    for (number, steps) in (1..).zip(load::day(fleet)) {
        for step in steps {
            sides.iter().try_for_each(|side| step.take(&side.cluster.plane.api))?;
        }
        sleep((hour * number).saturating_sub(began.elapsed()));
        for side in &mut sides {
            side.cluster.write_logs(&side.folder)?;
            side.operate.iter_mut().try_for_each(Server::check)?;
        }
    }
    let ends = sides.iter_mut().zip(starts).map(|(side, (earlier, start))| {
        let (day, record) = (start..side.cluster.now(), side.cluster.record()?);
        let all = record.evictions();
        let evictions = Evictions { by_karpenter: all.by_karpenter - earlier.by_karpenter, ..all };
        Ok(Played { name: side.name.clone(), record, day, evictions })
    });
    ends.collect()
}

fn start_operate(podpack: &Path, side: &Side, hour: Duration, eviction_price: f64) -> Result<Server> {
    let plane = &side.cluster.plane;
    let mut args = vec![
        format!("--kubeconfig={}", plane.kubeconfig().display()),
        format!("--catalog={}", plane.catalog().display()),
        // A node costs less in a shorter hour, and so must an eviction.
        format!("--eviction-price={:.9}", eviction_price * hour.as_secs_f64() / 3600.0),
    ];
    for (flag, minutes) in CLOCK_FLAGS {
        args.push(format!("{flag}={}ms", (hour * minutes / 60).as_millis()));
    }
    let fixed = ["operate", "--mode=apply", "--listen=127.0.0.1:0"];
    let args = fixed.into_iter().chain(args.iter().map(String::as_str));
    Server::start(podpack, &Vec::from_iter(args), &side.folder)
}

fn draw(played: &[Played], bounds: &[f64], folder: &Path) -> Result<()> {
    let axis = |title| Axis { title, logarithmic: false };
    let series = |points_of: &dyn Fn(&Played) -> Vec<Point>| {
        Vec::from_iter(played.iter().map(|side| Series { name: side.name.clone(), points: points_of(side) }))
    };
    let points = (0..).zip(bounds).map(|(hour, &y)| Point { x: f64::from(hour) + 0.5, y, label: String::new() });
    let floor = Series { name: "Lower bound".into(), points: points.collect() };
    let day = Plot {
        title: "What the cluster costs through the day",
        x: axis("Hours since the afternoon's peak"),
        y: axis("Dollars an hour"),
        series: series(&costs).into_iter().chain([floor]).collect(),
    };
    let curve = Plot {
        title: "The day's bill against its evictions",
        x: axis("Evictions, Karpenter's included"),
        y: axis("Dollars"),
        series: series(&|side| {
            vec![Point { x: side.evictions.total() as f64, y: side.bill(), label: format!("${:.2}", side.bill()) }]
        }),
    };
    files::write_text(&folder.join("day.svg"), &day.draw_lines().context("the day is empty")?)?;
    files::write_text(&folder.join("evictions.svg"), &curve.draw().context("the day is empty")?)
}

fn costs(Played { record, day, .. }: &Played) -> Vec<Point> {
    let count = HOURS * POINTS_AN_HOUR;
    let time = |index: usize| day.start + (day.end - day.start) * index as f64 / count as f64;
    let point = |index: usize| Point {
        x: (index as f64 + 0.5) / POINTS_AN_HOUR as f64,
        y: record.mean_cost(&(time(index)..time(index + 1))),
        label: String::new(),
    };
    (0..count).map(point).collect()
}
