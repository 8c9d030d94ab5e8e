//! Commitments that cover the same nodes on like terms, taken as one.
//!
//! An account buys its Reserved Instances a few at a time, and one large node may draw on several of them.

use ahash::AHashMap;

use crate::ledger::{Ledger, UsageId};
use crate::tuning::commitments::FUND_TOLERANCE;

/// Its units are those of its first member.
pub(super) struct Fund {
    /// Each commitment, with how many of its own units make one of the fund's.
    pub members: Vec<(usize, f64)>,
    /// Each usage that it may cover, rising, with its draw.
    draws: Vec<(UsageId, f64)>,
    /// The least and the median list price that a unit covers, in dollars.
    pub least_worth: f64,
    pub typical_worth: f64,
}

impl Fund {
    /// Without the commitments that may cover nothing.
    pub fn all(ledger: &Ledger) -> Vec<Self> {
        let mut draws = vec![Vec::new(); ledger.snapshot.commitments.len()];
        for (id, usage) in ledger.usages.iter().enumerate() {
            usage.draws.iter().for_each(|&(commitment, draw)| draws[commitment].push((id, draw)));
        }
        let (mut funds, mut by_usages) = (Vec::<Self>::new(), AHashMap::<Vec<UsageId>, Vec<usize>>::new());
        for (commitment, draws) in draws.into_iter().enumerate().filter(|(_, draws)| !draws.is_empty()) {
            let rivals = by_usages.entry(draws.iter().map(|draw| draw.0).collect()).or_default();
            match rivals.iter().find_map(|&at| Some((at, funds[at].scale_of(&draws)?))) {
                Some((at, scale)) => funds[at].members.push((commitment, scale)),
                None => {
                    rivals.push(funds.len());
                    funds.push(Self::new(ledger, commitment, draws));
                }
            }
        }
        funds
    }

    fn new(ledger: &Ledger, commitment: usize, draws: Vec<(UsageId, f64)>) -> Self {
        let mut worths: Vec<f64> =
            draws.iter().map(|&(id, draw)| ledger.usages[id].coverable.dollars() / draw).collect();
        worths.sort_by(f64::total_cmp);
        Self {
            members: vec![(commitment, 1.0)],
            draws,
            least_worth: worths[0],
            typical_worth: worths[worths.len() / 2],
        }
    }

    /// The factor between these draws, on the same usages, and its own; `None` if there is no one factor.
    fn scale_of(&self, draws: &[(UsageId, f64)]) -> Option<f64> {
        let ratios = || draws.iter().zip(&self.draws).map(|(other, own)| other.1 / own.1);
        let (least, most) = (ratios().fold(f64::MAX, f64::min), ratios().fold(0.0, f64::max));
        (most <= least * (1.0 + FUND_TOLERANCE)).then_some(least)
    }

    pub fn draw(&self, usage: UsageId) -> Option<f64> {
        self.draws.binary_search_by_key(&usage, |draw| draw.0).ok().map(|at| self.draws[at].1)
    }

    /// The sum of an amount of each commitment.
    pub fn total(&self, amounts: &[f64]) -> f64 {
        self.members.iter().map(|&(commitment, scale)| amounts[commitment] / scale).sum()
    }
}
