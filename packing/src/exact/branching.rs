//! Branch and bound, first on how many bins of each type to buy, which is all that the cost depends on, and only then
//! on what they hold. Branching on loads alone would hardly raise the bound, as one load stands in for another.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::loads::Loads;
use super::program::{Count, LoadProgram, Range, Solved};
use super::question::{Answer, Question};
use crate::problem::Bin;
use crate::tuning::FILLING_STEPS;

const WHOLE: f64 = 1e-6;

pub fn branch_and_bound(question: Question, loads: &[Loads]) -> Answer {
    let mut search = Search {
        question,
        program: LoadProgram::new(question, loads),
        best: None,
        to_beat: question.to_beat,
        set_aside: question.to_beat,
        branches: Vec::new(),
        open: BinaryHeap::new(),
    };
    search.add(0.0, Vec::new());
    while let Some((Reverse(bound), at)) = search.open.pop() {
        let (bound, ranges) = (f64::from_bits(bound), std::mem::take(&mut search.branches[at]));
        if search.is_spent() || !search.may_pay(bound) {
            search.leave(bound);
            break;
        }
        search.explore(bound, ranges);
    }
    Answer { bins: search.best, bound: search.set_aside.min(search.to_beat) }
}

struct Search<'a> {
    question: Question<'a>,
    program: LoadProgram<'a>,
    best: Option<Vec<Bin>>,
    to_beat: f64,
    /// The least bound of any branch that was not explored to its end.
    set_aside: f64,
    branches: Vec<Vec<Range>>,
    /// Least bound first, and then the newest. Positive floats sort as their bits do.
    open: BinaryHeap<(Reverse<u64>, usize)>,
}

enum Filling {
    Found(Vec<Bin>),
    Impossible,
    Undecided,
}

impl Search<'_> {
    fn is_spent(&self) -> bool {
        self.program.work() > self.question.work || self.question.stop.is_due()
    }

    fn may_pay(&self, bound: f64) -> bool {
        let least_saving = (self.question.price_step * 0.9).max(self.to_beat * 1e-6);
        bound < self.to_beat - least_saving && bound * (1.0 + self.question.gap) < self.to_beat
    }

    fn leave(&mut self, bound: f64) {
        self.set_aside = self.set_aside.min(bound);
    }

    fn add(&mut self, bound: f64, ranges: Vec<Range>) {
        self.open.push((Reverse(if bound > 0.0 { bound.to_bits() } else { 0 }), self.branches.len()));
        self.branches.push(ranges);
    }

    fn explore(&mut self, known: f64, mut ranges: Vec<Range>) {
        let Solved::AtLeast(bound) = self.program.solve(&ranges) else { return self.leave(known) };
        if !self.may_pay(bound) {
            return self.leave(bound);
        }
        let values = self.program.values();
        let fraction = |count: &Count| (values[count.column] - values[count.column].round()).abs();
        let fractional = self.program.counts.iter().filter(|count| fraction(count) > WHOLE);
        let urgency = |count: &&Count| (Reverse(count.rank), (fraction(count) * count.price).to_bits());
        if let Some(&Count { column, .. }) = fractional.max_by_key(urgency) {
            let below = values[column].floor();
            self.add(bound, [&ranges[..], &[(column, 0.0, below)]].concat());
            return self.add(bound, [&ranges[..], &[(column, below + 1.0, f64::INFINITY)]].concat());
        }

        let bought: Vec<(usize, f64)> = self.program.bins_of_type.iter().map(|&at| (at, values[at].round())).collect();
        let mut fixed = ranges.clone();
        fixed.extend(bought.iter().map(|&(column, bins)| (column, bins, bins)));
        let mut steps = FILLING_STEPS;
        match self.fill(&mut fixed, bound, &mut steps) {
            Filling::Found(bins) => {
                let cost = self.question.packing.catalog.cost(&bins);
                if cost < self.to_beat {
                    (self.to_beat, self.best) = (cost, Some(bins));
                }
                return self.leave(bound);
            }
            Filling::Undecided => self.leave(bound),
            Filling::Impossible => {}
        }
        // Any other purchase has fewer of one of these types, or else more bins in all.
        for &(column, bins) in bought.iter().filter(|entry| entry.1 > 0.0) {
            self.add(bound, [&ranges[..], &[(column, 0.0, bins - 1.0)]].concat());
            ranges.push((column, bins, f64::INFINITY));
        }
        ranges.push((self.program.all_bins, bought.iter().map(|entry| entry.1).sum::<f64>() + 1.0, f64::INFINITY));
        self.add(bound, ranges);
    }

    /// Looks, depth first, for whole loads for the bins that `ranges` fixes, which cost `cost`.
    fn fill(&mut self, ranges: &mut Vec<Range>, cost: f64, steps: &mut u32) -> Filling {
        if *steps == 0 || self.is_spent() {
            return Filling::Undecided;
        }
        *steps -= 1;
        match self.program.solve(ranges) {
            // Only slack makes these bins cost more, and a solution has none.
            Solved::AtLeast(bound) if bound > cost + self.question.to_beat * 1e-3 => return Filling::Impossible,
            Solved::AtLeast(_) => {}
            Solved::Unknown => return Filling::Undecided,
        }
        let (program, values) = (&self.program, self.program.values());
        let is_fractional = |column: &usize| (values[*column] - values[*column].round()).abs() > WHOLE;
        let nearest_above = |column: &usize| values[*column].fract().to_bits();
        let variables = program.counts.iter().filter(|count| count.rank == 0).map(|count| count.column);
        let column = variables
            .chain(program.copies.values().copied())
            .filter(is_fractional)
            .max_by_key(nearest_above)
            .or_else(|| (program.first_load..values.len()).filter(is_fractional).max_by_key(nearest_above));
        let Some(column) = column else { return program.bins().map_or(Filling::Undecided, Filling::Found) };
        let (below, mut outcome) = (values[column].floor(), Filling::Impossible);
        for range in [(column, below + 1.0, f64::INFINITY), (column, 0.0, below)] {
            ranges.push(range);
            match self.fill(ranges, cost, steps) {
                Filling::Found(bins) => return Filling::Found(bins),
                Filling::Undecided => outcome = Filling::Undecided,
                Filling::Impossible => {}
            }
            ranges.pop();
        }
        outcome
    }
}
