//! One set of pins, and the best packing of them found so far.

use std::cmp::Reverse;

use podpack_encoder::{Problem, Target};
use podpack_packing::{
    Bin, BinType, Catalog, Item, Optimizer, Packing, Stop, Subset, construct, construct_within, top_up,
};

use super::catalog::CatalogOptions;
use super::from_draft::pins_of;
use super::items::Lowering;
use super::pins::Pins;
use super::simulate::simulate;
use crate::clock::Clock;
use crate::draft::Draft;
use crate::rules::Valid;
use crate::spot_share::{self, SpotCap};
use crate::tuning::{MOST_POLISHED_ENTRIES, MOST_POLISHED_NODES, polish_work};

pub(crate) struct Attempt<'p> {
    lowering: Lowering<'p>,
    catalog: Catalog,
    bins: Vec<Bin>,
    /// How many of the first bins no step may change.
    fixed: usize,
    /// Some limit, reservation or spot cap is used up.
    pub scarce: bool,
    spot_cap: Option<SpotCap>,
    /// What a restart from the flow LP with this much work makes of the bins, if that is known already.
    restarted: Option<(u64, Vec<Bin>)>,
}

impl<'p> Attempt<'p> {
    /// `spot_cpu` caps each spot market. `None` if the clock is up first.
    pub fn afresh(problem: &'p Problem, spot_cpu: Option<i64>, clock: Clock) -> Option<Self> {
        Self::construct(problem, simulate(problem, clock), spot_cpu, &[], clock)
    }

    /// Places the pods that a valid draft does, with its preferences, and starts from its nodes if they are better.
    pub fn following(problem: &'p Problem, valid: &Valid, clock: Clock) -> Option<Self> {
        let spot_cpu = spot_share::allowed(problem, &valid.draft);
        let mut attempt = Self::construct(problem, pins_of(problem, valid), spot_cpu, &valid.draft.launches, clock)?;
        let packing = attempt.packing();
        let mut kept = attempt.lowering.bins_of(&packing, &valid.draft);
        let mut quotas = attempt.catalog.quotas_after(&kept);
        let refused = Subset::new(&packing, (0..).zip(packing.left_out(&kept)).collect());
        kept.extend(refused.lift(&construct_within(&refused.packing, &[], &mut quotas, clock.stop())));
        let loss = |bins: &[Bin]| (packing.left_out(bins).iter().sum::<u32>(), packing.catalog.cost(bins));
        if loss(&kept) < loss(&attempt.bins) {
            attempt.bins = kept;
        }
        Some(attempt)
    }

    /// Keeps the nodes of a valid draft, and packs the pods that `completed` adds to it into their gaps and further
    /// nodes. `None` if `completed` has had to undo some of it.
    pub fn amending(problem: &'p Problem, kept: &Draft, completed: &Valid, clock: Clock) -> Option<Self> {
        completed.draft.steps.starts_with(&kept.steps).then_some(())?;
        let lowering = Lowering::new(problem, pins_of(problem, completed));
        let spot_cap = spot_share::allowed(problem, &completed.draft).and_then(|cpu| SpotCap::new(problem, cpu));
        let options = CatalogOptions { scarce: true, spot_cap: spot_cap.as_ref(), also: &kept.launches };
        let catalog = lowering.catalog(options, clock);
        let packing = lowering.packing(&catalog);
        let mut bins = lowering.bins_of(&packing, kept);
        let (fixed, mut left) = (bins.len(), packing.left_out(&bins));
        top_up(&packing, &mut bins, &mut left);
        let (rest, unused) = (Subset::new(&packing, (0..).zip(left).collect()), catalog.unused(&bins));
        let mut quotas = catalog.quotas_after(&bins);
        bins.extend(rest.lift(&construct_within(&rest.packing, &unused, &mut quotas, clock.stop())));
        (!clock.is_up()).then_some(Self { lowering, catalog, bins, fixed, scarce: true, spot_cap, restarted: None })
    }

    pub fn pods(&self) -> usize {
        self.lowering.pods_in(&self.bins)
    }

    pub fn loose_copies(&self) -> u64 {
        copies_in(&self.bins[self.fixed..])
    }

    /// Lets steps change the emptiest of the fixed new nodes, up to so many pods in all. Returns whether there are any.
    pub fn loosen(&mut self, mut pods: u32) -> bool {
        let (packing, catalog) = (self.packing(), &self.catalog);
        let fullness = |bin: &Bin| -> f64 {
            let (load, room) = (packing.load_of(&bin.contents), catalog.type_of(bin).room);
            (0..catalog.axes.min(2)).map(|axis| f64::from(load.0[axis]) / f64::from(room.0[axis].max(1))).sum()
        };
        let mut order: Vec<usize> = (0..self.fixed).filter(|&at| catalog.type_of(&self.bins[at]).price > 0.0).collect();
        order.sort_by_cached_key(|&at| fullness(&self.bins[at]).to_bits());
        order.retain(|&at| {
            let left = pods.checked_sub(self.bins[at].contents.iter().map(|entry| entry.1).sum());
            left.inspect(|left| pods = *left).is_some()
        });
        order.sort_unstable();
        let mut places = 0..;
        let is_loose = |_: &mut Bin| places.next().is_some_and(|at| order.binary_search(&at).is_ok());
        let loose: Vec<Bin> = self.bins.extract_if(..self.fixed, is_loose).collect();
        self.fixed -= loose.len();
        self.bins.extend(loose);
        !order.is_empty()
    }

    fn construct(
        problem: &'p Problem,
        pins: Pins,
        spot_cpu: Option<i64>,
        also: &[Target],
        clock: Clock,
    ) -> Option<Self> {
        if clock.is_up() {
            return None;
        }
        let lowering = Lowering::new(problem, pins);
        let spot_cap = spot_cpu.and_then(|cpu| SpotCap::new(problem, cpu));
        let survey = |scarce| lowering.catalog(CatalogOptions { scarce, spot_cap: spot_cap.as_ref(), also }, clock);
        let pack = |catalog: &Catalog| {
            let merged = Subset::whole(&lowering.packing(catalog));
            merged.lift(&construct(&merged.packing, clock.stop()))
        };
        // Limits rarely bind, and ignoring them leaves far fewer offerings to look at.
        let mut catalog = survey(false);
        let mut bins = pack(&catalog);
        let left = catalog.quotas_after(&bins);
        let scarce = catalog.types.iter().any(|bin_type| !bin_type.is_affordable(&left));
        let is_wider = |wider: &Catalog| wider.types.iter().map(|it| it.id).ne(catalog.types.iter().map(|it| it.id));
        if let Some(wider) = (scarce && !clock.is_up()).then(|| survey(true)).filter(is_wider) {
            (bins, catalog) = (pack(&wider), wider);
        }
        (!clock.is_up()).then_some(Self { lowering, catalog, bins, fixed: 0, scarce, spot_cap, restarted: None })
    }

    /// Runs one of the optimizer's steps on the bins, within the weights.
    pub fn refine(&mut self, seed: u64, clock: Clock, step: impl FnOnce(&mut Optimizer)) {
        self.refine_from(self.fixed, seed, clock, step);
    }

    fn refine_from(&mut self, first: usize, seed: u64, clock: Clock, step: impl FnOnce(&mut Optimizer)) {
        if clock.is_up() {
            return;
        }
        let saturated = self.hold_weights(clock);
        let loose = self.bins.split_off(first);
        let rest = (first > 0).then(|| self.catalog.beside(&self.bins));
        let packing = self.lowering.packing(rest.as_ref().unwrap_or(&self.catalog));
        let mut optimizer = Optimizer::new(&packing, &loose, saturated, seed);
        step(&mut optimizer);
        self.bins.extend(optimizer.bins());
    }

    pub fn restart_from_flow(&mut self, seed: u64, work: u64, clock: Clock, stop: Stop) {
        match self.restarted.take().filter(|restarted| restarted.0 == work) {
            Some((_, bins)) => self.bins = bins,
            None => self.refine(seed, clock, |optimizer| optimizer.restart_from_flow(work, stop)),
        }
    }

    /// Works that step out, but leaves the bins as they are until it is taken. There must be no weights to hold.
    pub fn restart_ahead(&mut self, seed: u64, work: u64, clock: Clock, stop: Stop) {
        let before = self.bins.clone();
        self.restart_from_flow(seed, work, clock, stop);
        self.restarted = Some((work, std::mem::replace(&mut self.bins, before))).filter(|_| !stop.is_due());
    }

    /// A short search of the new nodes that were bought last, which are the worst filled.
    pub fn polish(&mut self, seed: u64, clock: Clock) {
        self.bins.sort_by_key(|bin| !self.catalog.is_new(bin));
        let new = self.bins.partition_point(|bin| self.catalog.is_new(bin));
        let mut entries = 0;
        let is_polished = |bin: &&Bin| {
            let before = entries;
            entries += bin.contents.len();
            before < MOST_POLISHED_ENTRIES
        };
        let first = new - self.bins[..new].iter().rev().take(MOST_POLISHED_NODES).take_while(is_polished).count();
        let work = polish_work(copies_in(&self.bins[first..]));
        self.refine_from(first, seed, clock, |optimizer| optimizer.polish(work, clock.stop()));
    }

    /// Whether it may buy from pools of different weights.
    pub fn has_weights(&self) -> bool {
        self.catalog.types[..self.catalog.for_sale].windows(2).any(|pair| pair[0].tier != pair[1].tier)
    }

    pub fn cost(&self) -> f64 {
        self.catalog.cost(&self.bins)
    }

    /// Bars each item from pools lighter than both the heaviest that could still take it and those it is on now, so
    /// that a search by price keeps the weights. Returns the quotas that must stay used up, or pods on lighter pools
    /// would break the weight order.
    fn hold_weights(&mut self, clock: Clock) -> Vec<bool> {
        let mut saturated = vec![false; self.catalog.quotas.len()];
        if !self.has_weights() {
            return saturated;
        }
        let (packing, for_sale) = (self.packing(), &self.catalog.types[..self.catalog.for_sale]);
        let left = self.catalog.quotas_after(&self.bins);
        let lightest = for_sale.iter().map(|offered| offered.tier).min();
        let mut lightest_now = vec![i32::MAX; packing.items.len()];
        for bin in &self.bins {
            for &(item, _) in &bin.contents {
                lightest_now[item as usize] = lightest_now[item as usize].min(self.catalog.type_of(bin).tier);
            }
        }
        let items = || packing.items.iter().zip(lightest_now.iter().copied());
        for full in for_sale.iter().filter(|offered| Some(offered.tier) > lightest && !offered.is_affordable(&left)) {
            let used_up =
                || full.charges.iter().filter(|&&(at, taken)| taken > left[at as usize]).map(|it| it.0 as usize);
            if used_up().any(|at| !saturated[at]) && items().any(|(item, now)| now < full.tier && item.may_go_in(full))
            {
                used_up().for_each(|at| saturated[at] = true);
            }
        }
        let is_open = |offered: &&BinType| {
            offered.is_affordable(&left) || offered.charges.iter().all(|charge| !saturated[charge.0 as usize])
        };
        let mut open = Vec::from_iter(for_sale.iter().filter(is_open));
        open.sort_by_key(|offered| Reverse(offered.tier));
        let floor = |(item, now): (&Item, i32)| {
            open.iter().find(|offered| item.may_go_in(offered)).map_or(i32::MIN, |heaviest| heaviest.tier).min(now)
        };
        let floors: Vec<i32> = items().map(floor).collect();
        let targets: Vec<Target> = self.bins.iter().map(|bin| self.catalog.type_of(bin).id).collect();
        let launches: Vec<Target> = self.draft().launches;
        self.lowering.raise_weights(&floors);
        let options = CatalogOptions { scarce: self.scarce, spot_cap: self.spot_cap.as_ref(), also: &launches };
        self.catalog = self.lowering.catalog(options, clock);
        for (bin, target) in self.bins.iter_mut().zip(targets) {
            bin.bin_type = self.catalog.types.partition_point(|bin_type| bin_type.id < target) as u32;
        }
        saturated
    }

    fn packing(&self) -> Packing<'_> {
        self.lowering.packing(&self.catalog)
    }

    pub fn draft(&self) -> Draft {
        self.lowering.draft(&self.catalog, &self.bins)
    }
}

fn copies_in(bins: &[Bin]) -> u64 {
    bins.iter().flat_map(|bin| &bin.contents).map(|entry| u64::from(entry.1)).sum()
}
