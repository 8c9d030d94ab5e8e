//! The best repack found for each number of moves.

use podpack_model::Price;

use super::cluster::Cluster;
use super::trial::Repack;

pub(super) struct BestByMoves {
    /// The pending pods placed, and nothing else changed.
    pub unmoved: Repack,
    /// The best that removes only empty and drifted nodes.
    least: Repack,
    /// Where moves are charged, the one that saves most before that, whatever its moves.
    pub cheapest: Repack,
    /// The Pareto set: none is beaten by another with as few moves.
    repacks: Vec<Repack>,
}

impl BestByMoves {
    pub fn new(unmoved: Repack) -> Self {
        Self { least: unmoved.clone(), cheapest: unmoved.clone(), repacks: Vec::new(), unmoved }
    }

    pub fn enter(&mut self, cluster: &Cluster, repack: Option<Repack>) {
        let Some(repack) = repack else { return };
        let goes_anyway = repack.removal.nodes.iter().all(|&id| cluster.candidates[id].goes_anyway());
        if goes_anyway && repack.score < self.least.score && repack.score.moves <= cluster.most_moves {
            self.least = repack.clone();
        }
        if !cluster.charges.are_none() && repack.score.change < self.cheapest.score.change {
            self.cheapest = repack.clone();
        }
        let beats = |a: &Repack, b: &Repack| a.score.moves <= b.score.moves && a.score <= b.score;
        if !self.repacks.iter().any(|other| beats(other, &repack)) {
            self.repacks.retain(|other| !beats(&repack, other));
            self.repacks.push(repack);
        }
    }

    pub fn best(&self, most_moves: usize) -> &Repack {
        let within = self.repacks.iter().filter(|repack| repack.score.moves <= most_moves);
        within.fold(&self.unmoved, |best, repack| if repack.score < best.score { repack } else { best })
    }

    /// The best within the moves, or where that saves under `least_saving`, the best of only empty and drifted nodes.
    ///
    /// What replacing drifted nodes adds to the cost is not taken off the saving of the other moves.
    pub fn choose(&self, most_moves: usize, least_saving: Price) -> &Repack {
        let best = self.best(most_moves);
        let least = if self.least.score.moves <= most_moves { &self.least } else { &self.unmoved };
        let saving = self.unmoved.score.change.max(least.score.change).0 - best.score.change.0;
        if saving >= least_saving.0 || best.score.drifted < least.score.drifted { best } else { least }
    }
}
