//! The price of each pod of a market.
//!
//! A *weighting* says how much a core, a byte and at most one more scarce thing count. Under it a pod has a size and a
//! node has a room, and the pod's price is its size at the best price for room that it can get:
//!
//! ```text
//! price(pod) = weights · requests × min over its nodes of (node's price ÷ weights · room)
//! ```
//!
//! No node then holds more than its own price in pods, so each weighting is a solution of the dual of the packing LP,
//! and the one that gives the highest total comes nearest to what the pods cost. The weightings are a fixed grid, not
//! the result of a search, so that total is a function of the load alone: convex, and rising with every pod and request.
//! A change costs the difference of two totals, and is shared out along the straight path between the two loads.

use std::collections::BTreeMap;

use podpack_encoder::{CPU, MEMORY, TallyId};
use rayon::prelude::*;

use super::load::{AFTER, BEFORE};
use super::markets::{Item, Market};

const CORE: f64 = 1000.0;
const GIB: f64 = (1u64 << 30) as f64;
/// A resource that is not scarce in a market has no price in the LP. Each request also pays this share of what it
/// would if its resource were the only scarce one, so that none is free.
const FLOOR: f64 = 0.01;
/// Two resources are usually scarce at once, and their floors must not take the total above the cost.
const ABOVE_FLOOR: f64 = 1.0 - 2.0 * FLOOR;
/// A pod is large if the largest node holds this many or fewer, so that the room left over matters.
const MOST_LARGE_PODS: u32 = 8;

/// What one pod of each item costs.
pub(super) struct Prices {
    /// In the base. These add up to its total.
    pub before: Vec<f64>,
    /// For each pod that is added or removed. These add up to the difference of the totals.
    pub marginal: Vec<f64>,
}

/// Something besides CPU and memory that nodes can run short of.
enum Axis {
    /// By shape and by item.
    Resource { room: Vec<f64>, requests: Vec<f64> },
    /// Nodes themselves, for the pods of which each holds only a few.
    Hosts,
}

#[derive(Clone, Copy)]
struct Weighting {
    cpu: f64,
    memory: f64,
    /// The index of an axis, and its weight.
    other: Option<(usize, f64)>,
    /// On [`Axis::Hosts`], the rule that makes nodes scarce.
    tally: Option<TallyId>,
}

/// A weighting with its totals before and after, between which the total is linear.
type Line = (Weighting, [f64; 2]);

/// `counts` are the pods of each item before and after.
pub(super) fn prices(market: &Market, counts: &[[f64; 2]]) -> Prices {
    let pricer = Pricer::new(market, counts);
    let lines: Vec<Line> = pricer.weightings().into_par_iter().flat_map_iter(|each| pricer.lines(each)).collect();
    let floors = floors(market);
    let (mut before, mut marginal) = (floors.clone(), floors);
    for (step, (weighting, length)) in upper_envelope(&lines).into_iter().enumerate() {
        let rates = pricer.rates(&weighting);
        for (at, item) in market.items.iter().enumerate() {
            let price = ABOVE_FLOOR * rates[item.choice] * pricer.size(&weighting, at);
            before[at] += if step == 0 { price } else { 0.0 };
            marginal[at] += price * length;
        }
    }
    Prices { before, marginal }
}

fn floors(market: &Market) -> Vec<f64> {
    let unit_price = |choice: usize, axis: usize| {
        let shapes = market.choices[choice].ones().map(|shape| &market.shapes[shape]);
        shapes.filter(|it| it.room[axis] > 0.0).map(|it| it.price / it.room[axis]).reduce(f64::min).unwrap_or(0.0)
    };
    let floor = |item: &Item| -> f64 {
        let requested = item.requests.iter().enumerate().filter(|(_, amount)| **amount > 0.0);
        requested.map(|(axis, amount)| FLOOR * amount * unit_price(item.choice, axis)).sum()
    };
    market.items.par_iter().map(floor).collect()
}

/// The weightings that give the highest total on the way from before to after, each with its share of the way.
fn upper_envelope(lines: &[Line]) -> Vec<(Weighting, f64)> {
    let slope = |(_, totals): &Line| totals[AFTER] - totals[BEFORE];
    let highest = |a: &&Line, b: &&Line| a.1[BEFORE].total_cmp(&b.1[BEFORE]).then(slope(a).total_cmp(&slope(b)));
    let (mut envelope, mut start) = (Vec::new(), 0.0);
    let mut next = lines.iter().max_by(highest);
    while let Some(line) = next {
        let crossing = |other: &Line| (line.1[BEFORE] - other.1[BEFORE]) / (slope(other) - slope(line));
        let steeper = lines.iter().filter(|other| slope(other) > slope(line) && crossing(other) < 1.0);
        next = steeper.min_by(|a, b| crossing(a).total_cmp(&crossing(b)));
        let end = next.map_or(1.0, |next| crossing(next).max(start));
        envelope.push((line.0, end - start));
        start = end;
    }
    envelope
}

struct Pricer<'m> {
    market: &'m Market,
    axes: Vec<Axis>,
    /// By choice, the CPU and then the memory of its pods, each before and after.
    cpu_and_memory: Vec<[[f64; 2]; 2]>,
    /// By axis and choice.
    demand: Vec<Vec<[f64; 2]>>,
    /// By rule and choice, the nodes that its pods need.
    hosts: BTreeMap<TallyId, BTreeMap<usize, [f64; 2]>>,
}

impl<'m> Pricer<'m> {
    fn new(market: &'m Market, counts: &[[f64; 2]]) -> Self {
        let by_choice = |amount: &dyn Fn(usize) -> f64| {
            let mut sums = vec![[0.0; 2]; market.choices.len()];
            market.items.iter().enumerate().for_each(|(at, item)| add(&mut sums[item.choice], amount(at), counts[at]));
            sums
        };
        let mut hosts = BTreeMap::<TallyId, BTreeMap<usize, [f64; 2]>>::new();
        for (item, &count) in market.items.iter().zip(counts) {
            for &(tally, share) in &item.host_limits {
                add(hosts.entry(tally).or_default().entry(item.choice).or_default(), share, count);
            }
        }
        let mut axes = resource_axes(market);
        axes.extend((!hosts.is_empty()).then_some(Axis::Hosts));
        let demand = axes.iter().map(|axis| match axis {
            Axis::Resource { requests, .. } => by_choice(&|at| requests[at]),
            Axis::Hosts => by_choice(&|_| 0.0),
        });
        let [cpu, memory] = [CPU, MEMORY].map(|axis| by_choice(&|at| market.items[at].requests[axis]));
        let cpu_and_memory = cpu.into_iter().zip(memory).map(<[_; 2]>::from).collect();
        Self { market, demand: demand.collect(), axes, cpu_and_memory, hosts }
    }

    /// Weights are in cores, and are powers of a root of two, so that no market shifts the grid.
    fn weightings(&self) -> Vec<Weighting> {
        let with_memory = |steps_an_octave: i32| {
            // A GiB counts from a 64th of a core to a whole one, or else only one of the two counts.
            let gib = (-6 * steps_an_octave..=0).map(move |step| (f64::from(step) / f64::from(steps_an_octave)).exp2());
            let pairs = gib.map(|gib| (1.0, gib)).chain([(1.0, 0.0), (0.0, 0.25)]);
            pairs.map(|(core, gib)| Weighting { cpu: core / CORE, memory: gib / GIB, other: None, tally: None })
        };
        let mut all: Vec<Weighting> = with_memory(8).collect();
        for axis in 0..self.axes.len() {
            let rooms = self.market.shapes.iter().enumerate().map(|(at, shape)| (shape.room[CPU], self.room(axis, at)));
            let mut cores_a_unit: Vec<f64> =
                rooms.filter(|(cpu, room)| *cpu > 0.0 && *room > 0.0).map(|(cpu, room)| cpu / CORE / room).collect();
            cores_a_unit.sort_by(f64::total_cmp);
            let typical = cores_a_unit.get(cores_a_unit.len() / 2).map_or(0.0, |cores| cores.log2().round());
            for weight in (-16..=16).map(|step| (typical + f64::from(step) / 2.0).exp2()) {
                all.extend(with_memory(4).map(|base| Weighting { other: Some((axis, weight)), ..base }));
            }
            all.push(Weighting { cpu: 0.0, memory: 0.0, other: Some((axis, 1.0)), tally: None });
        }
        all
    }

    fn room(&self, axis: usize, shape: usize) -> f64 {
        if let Axis::Resource { room, .. } = &self.axes[axis] { room[shape] } else { 1.0 }
    }

    fn size(&self, weighting: &Weighting, at: usize) -> f64 {
        let item = &self.market.items[at];
        let other = weighting.other.map_or(0.0, |(axis, weight)| match &self.axes[axis] {
            Axis::Resource { requests, .. } => weight * requests[at],
            Axis::Hosts => {
                item.host_limits.iter().find(|it| Some(it.0) == weighting.tally).map_or(0.0, |it| weight * it.1)
            }
        });
        weighting.cpu * item.requests[CPU] + weighting.memory * item.requests[MEMORY] + other
    }

    /// For each choice, the best price of a unit of room. It is 0 where no node has any, as then its pods have no size.
    fn rates(&self, weighting: &Weighting) -> Vec<f64> {
        let mut rates = Vec::with_capacity(self.market.shapes.len());
        for (at, shape) in self.market.shapes.iter().enumerate() {
            let other = weighting.other.map_or(0.0, |(axis, weight)| weight * self.room(axis, at));
            let room = weighting.cpu * shape.room[CPU] + weighting.memory * shape.room[MEMORY] + other;
            rates.extend((room > 0.0).then(|| (shape.price / room, at)));
        }
        rates.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let best = self.market.choices.iter().map(|choice| rates.iter().find(|(_, shape)| choice.has(*shape)));
        best.map(|best| best.map_or(0.0, |(rate, _)| *rate)).collect()
    }

    /// One line, or on [`Axis::Hosts`] those of the rules that need the most nodes before and after.
    fn lines(&self, weighting: Weighting) -> Vec<Line> {
        let (rates, mut totals) = (self.rates(&weighting), [0.0; 2]);
        for (choice, (rate, [cpu, memory])) in rates.iter().zip(&self.cpu_and_memory).enumerate() {
            add(&mut totals, rate * weighting.cpu, *cpu);
            add(&mut totals, rate * weighting.memory, *memory);
            weighting
                .other
                .iter()
                .for_each(|&(axis, weight)| add(&mut totals, rate * weight, self.demand[axis][choice]));
        }
        let Some((_, weight)) = weighting.other.filter(|(axis, _)| matches!(self.axes[*axis], Axis::Hosts)) else {
            return vec![(weighting, totals)];
        };
        let with_rule = self.hosts.iter().map(|(&tally, demand)| {
            let mut totals = totals;
            demand.iter().for_each(|(&choice, &nodes)| add(&mut totals, rates[choice] * weight, nodes));
            (Weighting { tally: Some(tally), ..weighting }, totals)
        });
        let with_rule: Vec<Line> = with_rule.collect();
        let highest = |side: usize| with_rule.iter().max_by(|a, b| a.1[side].total_cmp(&b.1[side])).copied();
        [BEFORE, AFTER].into_iter().filter_map(highest).collect()
    }
}

fn add(sums: &mut [f64; 2], factor: f64, amounts: [f64; 2]) {
    sums[BEFORE] += factor * amounts[BEFORE];
    sums[AFTER] += factor * amounts[AFTER];
}

/// The other resources that some pod requests, and the places for large pods.
fn resource_axes(market: &Market) -> Vec<Axis> {
    let axis = |resource: usize, measure: &dyn Fn(f64) -> f64| {
        let requests: Vec<f64> = market.items.iter().map(|item| measure(item.requests[resource])).collect();
        let room = market.shapes.iter().map(|shape| measure(shape.room[resource])).collect();
        requests.iter().any(|amount| *amount > 0.0).then_some(Axis::Resource { room, requests })
    };
    let width = market.shapes.first().map_or(0, |shape| shape.room.len());
    let others = (0..width).filter(|resource| ![CPU, MEMORY].contains(resource));
    let mut axes: Vec<Axis> = others.filter_map(|resource| axis(resource, &|amount| amount)).collect();
    for resource in [CPU, MEMORY] {
        // A dual feasible function: a pod takes one place for each (n + 1)th of the largest node that it exceeds, and
        // that node has n places. So pods of three cores each pay for a whole node of four.
        let largest = market.shapes.iter().map(|shape| shape.room[resource]).fold(1.0, f64::max);
        let places = |n: u32, amount: f64| ((f64::from(n + 1) * amount / largest).ceil() - 1.0).max(0.0);
        axes.extend((1..=MOST_LARGE_PODS).filter_map(|n| axis(resource, &|amount| places(n, amount))));
    }
    axes
}
