//! The pricing problem: columns of one bin type that are worth more than it costs. A depth-first search finds some
//! quickly. Where it cannot list them all, a best-first search follows, for a bound or if there is work enough.

use super::best_first::BestFirst;
use super::candidates::{BestColumns, Candidate};
use crate::knapsack::Knapsack;
use crate::problem::{Bin, LimitCount, Load, Packing};
use crate::stop::Stop;
use crate::tuning::{KNAPSACK_WORK, THOROUGH_PRICING, bound_listing_work};

pub struct Priced {
    /// The best columns found, best first.
    pub columns: Vec<Bin>,
    /// No column of this bin type is worth more.
    pub ceiling: f64,
    pub work: u64,
}

pub struct Request<'a> {
    pub prices: &'a [f64],
    pub left: &'a [u32],
    /// A column must be worth more than this.
    pub cost: f64,
    pub columns: usize,
    pub work: u64,
    /// The ceiling matters more than how many columns are found.
    pub is_for_bound: bool,
    pub stop: Stop<'a>,
}

pub fn price(packing: &Packing, bin_type: usize, request: &Request) -> Priced {
    if request.stop.is_due() {
        return Priced { columns: Vec::new(), ceiling: f64::INFINITY, work: 0 };
    }
    let (of_type, axes) = (&packing.catalog.types[bin_type], packing.catalog.axes);
    let counts = packing.initial_counts(bin_type);
    let mut knapsack = Knapsack::default();
    knapsack.reset(axes);
    let mut candidates = Vec::new();
    for (at, (item, &value)) in packing.items.iter().zip(request.prices).enumerate() {
        if value > 1e-9 && request.left[at] > 0 && item.may_go_in(of_type) {
            let most =
                request.left[at].min(item.load.times_in(&of_type.room, axes)).min(packing.allowance(at, &counts));
            let candidate = Candidate { item: at as u32, load: item.load, most, value, dual_cost: 0.0 };
            knapsack.add(value, most.into(), candidate.shares_of(of_type.room, packing));
            candidates.push(candidate);
        }
    }
    let (mut ceiling, work) =
        (knapsack.bound(request.cost), KNAPSACK_WORK * candidates.len() as u64 + packing.items.len() as u64);
    if ceiling <= request.cost || request.work == 0 {
        return Priced { columns: Vec::new(), ceiling, work };
    }
    candidates
        .iter_mut()
        .enumerate()
        .for_each(|(at, candidate)| candidate.dual_cost = candidate.value - knapsack.surplus(at));
    // Best value for its room first, and among equals the largest, which leaves small items to fill the gaps.
    let merit =
        |candidate: &Candidate| ((candidate.value / candidate.dual_cost.max(1e-12) * 200.0).round(), candidate.value);
    candidates.sort_by(|a, b| merit(b).partial_cmp(&merit(a)).unwrap_or(std::cmp::Ordering::Equal));
    let mut search = Search {
        packing,
        candidates: &candidates,
        counts,
        lists: (0..candidates.len() as u32).collect(),
        chosen: Vec::new(),
        best: BestColumns::new(request.columns, request.cost),
        work: 0,
        stop_at: 0,
    };
    let listing_work = if request.is_for_bound { bound_listing_work(request.work) } else { request.work };
    let complete = search.run(of_type.room, knapsack.prices.iter().sum(), listing_work, request.stop);
    let (mut best, mut work) = (search.best, work + search.work);
    if complete {
        ceiling = ceiling.min(best.most());
    } else if request.is_for_bound || request.work >= THOROUGH_PRICING {
        let mut thorough = BestFirst::new(packing, bin_type, &candidates);
        ceiling = ceiling.min(thorough.run(&mut best, request.work, request.stop));
        work += thorough.work;
    }
    let columns = best.into_contents().map(|contents| Bin { bin_type: bin_type as u32, contents }).collect();
    Priced { columns, ceiling, work }
}

struct Search<'a> {
    packing: &'a Packing<'a>,
    candidates: &'a [Candidate],
    counts: Vec<LimitCount>,
    /// For each depth, the candidates that still fit, end to end.
    lists: Vec<u32>,
    chosen: Vec<(u32, u32)>,
    best: BestColumns,
    work: u64,
    stop_at: u64,
}

impl Search<'_> {
    /// Shares the work among the first items, so that the columns found differ. Returns whether it saw every column.
    fn run(&mut self, room: Load, room_dual_cost: f64, work: u64, stop: Stop) -> bool {
        let count = self.candidates.len();
        let mut complete = true;
        for first in 0..count {
            self.stop_at =
                self.work + (work.saturating_sub(self.work) / (count - first).min(12) as u64).max(count as u64);
            complete &= self.branch(first, count, room, 0.0, room_dual_cost);
            if self.work >= work || work > 1 << 20 && stop.is_due() {
                return complete && first + 1 == count;
            }
        }
        complete
    }

    /// Takes some of the candidate at `at` in the list that ends at `end`, then more from after it.
    fn branch(&mut self, at: usize, end: usize, free: Load, value: f64, free_dual_cost: f64) -> bool {
        let (candidates, packing) = (self.candidates, self.packing);
        let taken = &candidates[self.lists[at] as usize];
        let item = &packing.items[taken.item as usize];
        let fitting = if taken.most > 1 { taken.load.times_in(&free, packing.catalog.axes) } else { 1 };
        for copies in (1..=taken.most.min(fitting).min(packing.allowance(taken.item as usize, &self.counts))).rev() {
            let free = free.plus(&taken.load, -(copies as i32));
            let (value, free_dual_cost) =
                (value + taken.value * f64::from(copies), free_dual_cost - taken.dual_cost * f64::from(copies));
            let start = self.lists.len();
            let (mut surplus, mut total) = (0.0, 0.0);
            for next in at + 1..end {
                let other = &candidates[self.lists[next] as usize];
                if other.load.fits(&free) {
                    self.lists.push(self.lists[next]);
                    surplus += (other.value - other.dual_cost).max(0.0) * f64::from(other.most);
                    total += other.value * f64::from(other.most);
                }
            }
            self.work += (end - at + 8) as u64;
            self.chosen.push((taken.item, copies));
            item.count_in(&mut self.counts, copies as i32);
            if value > self.best.to_beat && (self.lists.len() == start || !packing.limits.is_empty()) {
                self.best.offer(value, self.chosen.clone());
            }
            let (mut complete, stop) = (true, self.lists.len());
            for next in start..stop {
                let other = &candidates[self.lists[next] as usize];
                // The candidates come in falling value for their room, to within the rounding of that order.
                let by_ratio = (other.value / other.dual_cost.max(1e-12) + 0.005) * free_dual_cost.max(0.0) + 1e-9;
                if value
                    + total.min(free_dual_cost + surplus).min(if other.dual_cost > 1e-12 { by_ratio } else { f64::MAX })
                    <= self.best.to_beat
                {
                    break;
                }
                if !(self.branch(next, stop, free, value, free_dual_cost) && self.work < self.stop_at) {
                    complete = false;
                    break;
                }
                surplus -= (other.value - other.dual_cost).max(0.0) * f64::from(other.most);
                total -= other.value * f64::from(other.most);
            }
            item.count_in(&mut self.counts, -(copies as i32));
            self.chosen.pop();
            self.lists.truncate(start);
            if !complete {
                return false;
            }
        }
        true
    }
}
