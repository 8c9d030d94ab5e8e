//! One set of pins, and the best packing of them found so far.

use podpack_encoder::{Problem, Target};

use crate::draft::Draft;
use crate::exact::Valid;
use crate::packing::{Bin, Market, Packing, Subset, Translation, construct};
use crate::pinning::{pins_of, simulate};

pub(crate) struct Attempt<'p> {
    translation: Translation<'p>,
    market: Market,
    pub bins: Vec<Bin>,
}

impl<'p> Attempt<'p> {
    pub fn afresh(problem: &'p Problem<'p>) -> Self {
        Self::construct(Translation::new(problem, simulate(problem)), &[])
    }

    /// Places the pods that a valid draft does, with its preferences, and starts from its nodes if they are better.
    pub fn following(problem: &'p Problem<'p>, valid: &Valid) -> Self {
        let mut attempt = Self::construct(Translation::new(problem, pins_of(problem, valid)), &valid.draft.launches);
        let packing = attempt.packing();
        let mut kept = attempt.translation.bins_of(&packing, &valid.draft);
        let mut quotas = quotas_after(&attempt.market, &kept);
        let refused = Subset::new(&packing, (0..).zip(packing.left_out(&kept)).collect());
        kept.extend(refused.lift(&construct(&refused.packing, &[], &mut quotas)));
        let burden = |bins: &[Bin]| (packing.left_out(bins).iter().sum::<u32>(), packing.cost(bins));
        if burden(&kept) < burden(&attempt.bins) {
            attempt.bins = kept;
        }
        attempt
    }

    fn construct(translation: Translation<'p>, also: &[Target]) -> Self {
        let build = |scarce: bool| {
            let market = translation.market(scarce, also);
            let merged = Subset::whole(&translation.packing(&market));
            let existing: Vec<usize> = (market.offered..market.kinds.len()).collect();
            let bins = merged.lift(&construct(&merged.packing, &existing, &mut market.quotas.clone()));
            (market, bins)
        };
        // Limits rarely bind, and ignoring them leaves far fewer offerings to look at.
        let (mut market, mut bins) = build(false);
        let left = quotas_after(&market, &bins);
        let is_blocked = |kind: &crate::packing::Kind| !kind.is_affordable(&left);
        if market.kinds.iter().any(is_blocked) {
            (market, bins) = build(true);
        }
        Self { translation, market, bins }
    }

    pub fn packing(&self) -> Packing<'_> {
        self.translation.packing(&self.market)
    }

    pub fn draft(&self) -> Draft {
        self.translation.draft(&self.market, &self.bins)
    }
}

pub(crate) fn quotas_after(market: &Market, bins: &[Bin]) -> Vec<i64> {
    let mut quotas = market.quotas.clone();
    bins.iter().for_each(|bin| market.kinds[bin.kind as usize].charge(&mut quotas, 1));
    quotas
}
