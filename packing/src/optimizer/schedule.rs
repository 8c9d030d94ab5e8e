//! Which method plays the next round, and with how much work.

use super::rounding::{Rounding, suits_rounding};
use super::rounds::{Division, Method, Rounds, column_work};
use crate::column_generation::suits_columns;
use crate::problem::Packing;
use crate::stop::Stop;
use crate::tuning::{
    BINS_IN_A_PART, BINS_TO_RECREATE, COLUMN_PART_SIZES, EXTRA_WORK_SAVING, FAR_FROM_ENOUGH, LATE_ROUNDING_SHARE,
    LEAST_BEFORE_STALL, LEAST_WORK_TO_ROUND, MASTER_MOST_ITEMS, MOST_EXTRA_WORK, MOST_STALE_ROUNDS, PATIENCE,
    RECREATION_SHARE, RECREATION_TRIES, RECREATION_WORK, ROUND_WORK, ROUNDING_SHARE, SLOW_SEARCH, STALL_SAVING,
    WORK_A_PAIR,
};

/// Where randomized rounding suits, it gets a fixed share of the work. Elsewhere, and past the default work, column
/// generation gets a turn whenever the search has had its share, which falls while turns pay. Where work is counted, it
/// also waits until the search saves less for its work than the last turn did.
pub struct Schedule {
    work: u64,
    timed: bool,
    spent: u64,
    next_turn: u64,
    turns: usize,
    /// The work that the search gets between turns, in halves of the last turn's work.
    search_share: u64,
    stale_rounds: u32,
    /// The parts of `spent` that went to ruin and recreate, and to randomized rounding.
    recreated: u64,
    rounded: u64,
    /// What the last round of each method saved for its work. Before any turn, that of a turn is a guess.
    search_rate: f64,
    turn_rate: Option<f64>,
    /// The work spent and the cost before each round, if the savings decide when the run ends.
    history: Option<Vec<(u64, f64)>>,
}

impl Schedule {
    /// Where `stop` has a time, that ends the run, and `work` only paces the turns.
    pub fn new(work: u64, stop: Stop) -> Self {
        let timed = stop.at.is_some();
        // A turn that the limit cuts short gains nothing, so there the search, which gains at once, goes first.
        let next_turn = if timed { work / 4 } else { 0 };
        Self {
            work,
            timed,
            spent: 0,
            next_turn,
            turns: 0,
            search_share: 1,
            stale_rounds: 0,
            recreated: 0,
            rounded: 0,
            search_rate: f64::INFINITY,
            turn_rate: None,
            history: None,
        }
    }

    /// Ends the run early once more work stops paying, and prolongs it while that pays well.
    pub fn follow_savings(&mut self) {
        self.history = Some(Vec::new());
    }

    /// Whether to play another round, with this share of the work to spend.
    pub(super) fn goes_on(
        &self,
        packing: &Packing,
        rounds: &Rounds,
        rounding: &Rounding,
        enough: f64,
        until: f64,
    ) -> bool {
        let cost = rounds.cost();
        let halfway = self.history.iter().flatten().rfind(|(spent, _)| *spent <= self.spent / 2);
        let Some(saving) = halfway.map(|(_, then)| (then - cost) / cost) else {
            return self.timed || self.done() < until;
        };
        // Rounds try items and bin types at random, so the more pairs there are, the longer a run of bad luck can be.
        let pairs = packing.items.len() as u64 * packing.catalog.types.len() as u64;
        let is_early = self.done() < LEAST_BEFORE_STALL || self.spent < WORK_A_PAIR * pairs;
        let awaits_turn = || {
            self.turns == 0
                && self.rounded == 0
                && rounds.is_mostly_new()
                && suits_columns(packing.catalog, &rounds.bins)
        };
        let may_yet_pay = || cost > enough * FAR_FROM_ENOUGH || awaits_turn() || rounding.is_promising(cost);
        match self.done() < until {
            true => is_early || saving >= STALL_SAVING || may_yet_pay(),
            false => until >= 1.0 && self.done() < MOST_EXTRA_WORK && saving >= EXTRA_WORK_SAVING,
        }
    }

    /// Plays a round. A cost of `enough` would end the run.
    pub(super) fn advance<'a>(
        &mut self,
        packing: &Packing<'a>,
        rounds: &mut Rounds,
        rounding: &mut Rounding<'a>,
        enough: f64,
        stop: Stop,
    ) {
        self.history.iter_mut().for_each(|history| history.push((self.spent, rounds.cost())));
        let mostly_new = rounds.is_mostly_new();
        let suits_rounding = (self.timed || self.work >= LEAST_WORK_TO_ROUND) && suits_rounding(packing, rounds);
        let early = self.spent.min(self.work);
        let for_rounding = ROUNDING_SHARE * early as f64 + LATE_ROUNDING_SHARE * (self.spent - early) as f64;
        if suits_rounding && (self.rounded as f64) < for_rounding {
            return self.round(packing, rounds, rounding, stop);
        }
        let turn_rate = self.turn_rate.unwrap_or(SLOW_SEARCH * (rounds.cost() - enough) / self.work as f64);
        let may_pay = match self.timed {
            true => mostly_new || self.stale_rounds > 2,
            false => mostly_new && self.search_rate <= turn_rate && self.spent < self.work,
        };
        let is_due = self.spent >= self.next_turn && (!suits_rounding || self.spent >= self.work);
        if is_due && may_pay && suits_columns(packing.catalog, &rounds.bins) {
            self.turn(packing, rounds, stop);
        } else {
            self.search(rounds, stop);
        }
    }

    pub(super) fn done(&self) -> f64 {
        self.spent as f64 / self.work as f64
    }

    fn tasks(&self) -> usize {
        if self.timed { rayon::current_num_threads().max(2) } else { 2 }
    }

    fn round<'a>(&mut self, packing: &Packing<'a>, rounds: &mut Rounds, rounding: &mut Rounding<'a>, stop: Stop) {
        let before = rounds.cost();
        let used = rounding.step(packing, rounds, (self.work, self.tasks()), |rounds| self.search(rounds, stop), stop);
        (self.spent, self.rounded) = (self.spent + used, self.rounded + used);
        if rounds.cost() < before - 1e-9 {
            self.stale_rounds = 0;
        }
    }

    fn search(&mut self, rounds: &mut Rounds, stop: Stop) {
        let tasks = self.tasks();
        let is_stale = self.stale_rounds as usize >= rounds.bins.len().div_ceil(BINS_IN_A_PART).min(MOST_STALE_ROUNDS);
        let is_due = is_stale && (self.recreated as f64) < RECREATION_SHARE * self.spent as f64;
        match self.round_work(rounds, RECREATION_TRIES * RECREATION_WORK, 8) / RECREATION_WORK {
            tries @ 1.. if is_due && rounds.is_mostly_new() => self.recreate(rounds, tries, tasks, stop),
            _ => self.anneal(rounds, tasks, stop),
        }
    }

    /// The work for each part: what is `wanted`, unless that is over the `divisor`th of all, or too much for three rounds.
    fn round_work(&self, rounds: &Rounds, wanted: u64, divisor: u64) -> u64 {
        let for_three_rounds = self.work * BINS_IN_A_PART as u64 / (6 * rounds.bins.len() as u64 + 1);
        if self.timed { wanted } else { wanted.min(self.work / divisor).min(for_three_rounds) }
    }

    fn anneal(&mut self, rounds: &mut Rounds, tasks: usize, stop: Stop) {
        let (before, patience) = (rounds.cost(), PATIENCE << (self.stale_rounds % 4));
        let method = Method::Search { work: self.round_work(rounds, ROUND_WORK, 16), patience };
        let used = rounds.play(method, Division::new(BINS_IN_A_PART, tasks), stop);
        (self.spent, self.search_rate) = (self.spent + used, (before - rounds.cost()).max(0.0) / used as f64);
        self.stale_rounds = if rounds.cost() < before - 1e-9 { 0 } else { self.stale_rounds + 1 };
    }

    fn recreate(&mut self, rounds: &mut Rounds, tries: u64, tasks: usize, stop: Stop) {
        let before = rounds.cost();
        let used = rounds.play(Method::Recreation { tries }, Division::new(BINS_TO_RECREATE, tasks), stop);
        (self.spent, self.recreated) = (self.spent + used, self.recreated + used);
        if rounds.cost() < before - 1e-9 {
            self.stale_rounds = 0;
        }
    }

    fn turn(&mut self, packing: &Packing, rounds: &mut Rounds, stop: Stop) {
        let whole = packing.items.len() <= MASTER_MOST_ITEMS && self.turns.is_multiple_of(4);
        let part_size = if whole { usize::MAX } else { COLUMN_PART_SIZES[self.turns % COLUMN_PART_SIZES.len()] };
        let parts = rounds.bins.len().div_ceil(part_size) as u64;
        let most_work = if self.timed { u64::MAX } else { (self.work - self.spent) / parts / 4 };
        let method = Method::Columns { most_work };
        let (before, mut searched) = (rounds.cost(), rounds.clone());
        searched.rng = rounds.rng.fork();
        // One LP keeps one core busy, so the search has the others, and the better result stands.
        let searched_until = self.spent + if parts == 1 { column_work(packing.items.len()).min(most_work) } else { 0 };
        let search_meanwhile = || {
            while self.spent < searched_until && !stop.is_due() {
                self.search(&mut searched, stop);
            }
        };
        let ((), used) = rayon::join(search_meanwhile, || rounds.play(method, Division::new(part_size, 1), stop));
        let paid = rounds.cost() < searched.cost() * (1.0 - 1e-6);
        self.turn_rate = Some((before - rounds.cost()).max(0.0) / used as f64);
        if searched.cost() < rounds.cost() {
            *rounds = searched;
        }
        self.search_share = if paid { 0 } else { (self.search_share + 1).min(4) };
        (self.spent, self.turns) = (self.spent + used, self.turns + 1);
        self.next_turn = self.spent + 1 + used * self.search_share / 2;
    }
}
