//! Which method plays the next round, and with how much work.

use podpack_model::Price;

use super::rounds::{Method, ROUND_WORK, Rounds, column_work};
use crate::clock::Clock;
use crate::lp::{MOST_ITEMS, suits_columns};
use crate::packing::Packing;

/// Enough nodes for their spare room to add up to one of them, and few enough to scan quickly.
pub(super) const NODES_IN_A_PART: usize = 64;
/// How many steps a repair goes on without progress. It is raised in turn while rounds gain nothing.
pub(super) const PATIENCE: u32 = 200;

/// Column generation gets a turn whenever the search has had its share of work, which falls while turns pay.
pub(crate) struct Schedule {
    work: u64,
    timed: bool,
    spent: u64,
    next_turn: u64,
    turns: usize,
    /// In halves of the last turn's work.
    search_share: u64,
    stale_rounds: u32,
}

impl Schedule {
    pub fn new(work: u64, clock: Clock) -> Self {
        let timed = clock.remaining().is_some();
        // A turn that the limit cuts short gains nothing, so there the search, which gains at once, goes first.
        let next_turn = if timed { work / 4 } else { 0 };
        Self { work, timed, spent: 0, next_turn, turns: 0, search_share: 1, stale_rounds: 0 }
    }

    pub(super) fn has_work(&self, until: f64) -> bool {
        self.timed || (self.spent as f64) < until * self.work as f64
    }

    pub(super) fn advance(&mut self, packing: &Packing, rounds: &mut Rounds, clock: Clock) {
        let mostly_new = 2 * (packing.market.kinds.len() - packing.market.offered) < rounds.bins.len();
        let is_due = self.spent >= self.next_turn && (mostly_new || self.timed && self.stale_rounds > 2);
        if is_due && suits_columns(&rounds.bins) {
            self.turn(packing, rounds, clock);
        } else {
            self.search(rounds, clock);
        }
        let done = 0.1 + 0.9 * self.spent as f64 / self.work as f64;
        clock.report("optimizing", done, Some(Price::from_dollars(rounds.cost())));
    }

    fn search(&mut self, rounds: &mut Rounds, clock: Clock) {
        let (before, patience) = (rounds.cost(), PATIENCE << (self.stale_rounds % 4));
        let (work, lanes) = if self.timed {
            (ROUND_WORK, rayon::current_num_threads().max(2))
        } else {
            let for_three_rounds = self.work * NODES_IN_A_PART as u64 / (6 * rounds.bins.len() as u64 + 1);
            (ROUND_WORK.min(self.work / 16).min(for_three_rounds), 2)
        };
        self.spent += rounds.play(Method::Search { work, patience }, NODES_IN_A_PART, lanes, clock);
        self.stale_rounds = if rounds.cost() < before - 1e-9 { 0 } else { self.stale_rounds + 1 };
    }

    fn turn(&mut self, packing: &Packing, rounds: &mut Rounds, clock: Clock) {
        let whole = packing.items.len() <= MOST_ITEMS && self.turns.is_multiple_of(4);
        let part_size = if whole { usize::MAX } else { [96, 32, 64, 128][self.turns % 4] };
        let parts = rounds.bins.len().div_ceil(part_size) as u64;
        let most_work = if self.timed { u64::MAX } else { (self.work - self.spent) / parts / 4 };
        let method = Method::Columns { most_work };
        let mut rival = rounds.clone();
        rival.rng = rounds.rng.fork();
        // One LP keeps one core busy, so the search has the others, and the better result stands.
        let rival_until = self.spent + if parts == 1 { column_work(packing.items.len()).min(most_work) } else { 0 };
        let race = || {
            while self.spent < rival_until && !clock.is_up() {
                self.search(&mut rival, clock);
            }
        };
        let ((), used) = rayon::join(race, || rounds.play(method, part_size, 1, clock));
        let paid = rounds.cost() < rival.cost() * (1.0 - 1e-6);
        if rival.cost() < rounds.cost() {
            *rounds = rival;
        }
        self.search_share = if paid { 0 } else { (self.search_share + 1).min(4) };
        (self.spent, self.turns) = (self.spent + used, self.turns + 1);
        self.next_turn = self.spent + 1 + used * self.search_share / 2;
    }
}
