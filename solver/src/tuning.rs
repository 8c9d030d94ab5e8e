//! The tuned constants of a solve and a repack, with what each trades. The packing's own are in that crate's `tuning`.

use std::time::Duration;

/// The default effort, which takes a second or two on two cores for 2,000 pods and grows slower than they do.
pub(crate) fn default_work(pods: usize) -> u64 {
    let pods = pods as f64;
    (3.2e6 * pods.sqrt().min(pods / 16.0) + 2e3 * pods) as u64
}

/// Without a time limit, a plan that is proven this near the optimum is not worth more work. Less is slower.
pub(crate) const DEFAULT_GAP: f64 = 0.003;

/// A search that ends above this gap gets half its work again, so many times, beside a branch and price that aims at
/// the gap. Not if its work is more than about half a second's.
pub(crate) const WIDE_GAP: f64 = 0.02;
pub(crate) const WIDE_GAP_TURNS: usize = 2;
pub(crate) const MOST_REPEATED_WORK: u64 = 100_000_000;

/// The search that ends `fast`: too short to notice, and enough to mend the worst nodes.
pub(crate) fn polish_work(pods: u64) -> u64 {
    (80 * pods).min(60_000)
}

/// The new nodes that it looks at, and the sum of the kinds of pod on each. More cost more to set up than it gains.
pub(crate) const MOST_POLISHED_NODES: usize = 64;
pub(crate) const MOST_POLISHED_ENTRIES: usize = 1000;
/// How long the first packing may run past a time limit. It is much cheaper than the greedy's plan, which is the
/// alternative, but writing the plan must fit in the same half second.
pub(crate) const FIRST_PACKING_GRACE: Duration = Duration::from_millis(200);
/// The open nodes that the greedy fetches at once for a pod, at first and after that: fewer lookups against nodes that
/// are fetched in vain. The first mostly takes it.
pub(crate) const FIRST_QUEUE_BATCH: usize = 2;
pub(crate) const QUEUE_BATCH: usize = 16;
/// Owners of a host rule are sorted into this many stages. More refuse fewer valid packings, and keep items apart.
pub(crate) const MOST_STAGES: usize = 4;

/// The sets of nodes that a weight repair tries to empty once moving all has failed. Each costs a few replays.
pub(crate) fn weight_repair_tries(pods: usize) -> usize {
    (50_000 / pods.max(1)).clamp(2, 32)
}

/// The most pods, and steps, of the exhaustive search. Its time grows severalfold with each pod.
pub(crate) const EXHAUSTIVE_PODS: usize = 8;
pub(crate) const EXHAUSTIVE_STEPS: u64 = 3_000_000;
/// Under a spot share it tries dearer spot markets too, if there are no more than this; each multiplies its steps.
pub(crate) const EXHAUSTIVE_SPOT_MARKETS: usize = 16;

/// The exact methods' work on a small problem, up to half a second. With less, fewer optima are proved.
pub(crate) const EXACT_WORK: u64 = 25_000_000;
/// Beyond a few dozen pods they seldom finish, and the search has yet to follow, so they get half.
pub(crate) fn exact_work(pods: usize) -> u64 {
    if pods <= 64 { EXACT_WORK } else { EXACT_WORK / 2 }
}
/// The same for `fast`: a few milliseconds.
pub(crate) const FAST_EXACT_WORK: u64 = 500_000;
/// The same under a time limit, which also limits the memory that they take.
pub(crate) const TIMED_EXACT_WORK: u64 = 500_000_000;
/// Up to this many independent parts of one size each get that work in full, and none gets less than this share of it.
pub(crate) const PARTS_AT_FULL_EFFORT: f64 = 4.0;
pub(crate) const LEAST_EFFORT_OF_A_PART: f64 = 0.1;
/// Up to this many pools, all are asked why they do not take a pod, which costs an encoding of the whole input.
pub(crate) const MOST_POOLS_EXPLAINED: usize = 64;

/// Unless a gap is given, an earlier plan's placements stay where moving them saves no more than this.
pub(crate) const DEFAULT_MARGIN: f64 = 0.01;
/// How often a placement of an earlier plan is tried again after the others. A repack's are in the order of its moves,
/// in which a spread holds only with the pods that have yet to move.
pub(crate) const RETRIES_TO_AMEND: usize = 16;
/// An earlier plan with a wider gap says too little about what a search could save.
pub(crate) const MOST_TRUSTED_GAP: f64 = 0.05;
/// The share of an earlier plan's pods that may move to make better nodes for the new ones, short of a fresh search.
pub(crate) const MOVED_TO_AMEND: f64 = 0.08;

/// The search's work on the `loose` pods, which are new or may move. It saves a few percent of their cost at best, so
/// where they are under a twentieth of `all` it gets less, down to a few milliseconds'.
pub(crate) fn amending_work(loose: u64, all: u64) -> u64 {
    let full = 10_000 * loose;
    (full * 20 * loose / all.max(1)).max(500_000).min(full)
}

/// The shares of the remaining time that these steps may take under a time limit. What they leave goes to the search.
pub(crate) const EXHAUSTIVE_TIME: f64 = 0.5;
pub(crate) const EXACT_TIME: f64 = 0.5;
pub(crate) const FLOW_TIME: f64 = 0.3;
pub(crate) const COLUMN_BOUND_TIME: f64 = 0.25;
/// The flow LP that is rounded gets the work divided by this. It gains little once the main bin types have entered.
pub(crate) const FLOW_WORK_DIVISOR: u64 = 8;
/// Work that a bound always gets, since its size follows the catalog too. Less loosens small inputs' bounds.
pub(crate) const LEAST_BOUND_WORK: u64 = 50_000_000;
/// Up to this many groups of pods, a bound knows their conflicts and what their zone rules leave for one node. Those keep
/// like pods from merging, which slows its LPs, the more so with quotas. A plan of many nodes is hardly held back by them.
pub(crate) fn most_groups_with_all_limits(has_quotas: bool) -> usize {
    if has_quotas { 75 } else { 600 }
}
/// The column bound takes a core from the search, so it runs only if the cost exceeds the flow bound by this factor.
pub(crate) const COLUMN_BOUND_GAP: f64 = 1.005;
/// Under a time limit it may have this many times the default work, since the clock is what stops it.
pub(crate) const TIMED_COLUMN_BOUND_WORK: u64 = 40;
/// Each way for the heavy pools to be used up is an LP of its own. More cases are slower, and give a tighter bound.
pub(crate) const MOST_WEIGHT_CASES: usize = 4;

/// How many ever lower caps on the spot markets are packed under, each as long as `fast` takes.
pub(crate) const SPOT_CAP_ROUNDS: usize = 4;
/// The spot repair lowers its cap by one node this many times, and then halves it: time against cost.
pub(crate) const FINE_SPOT_CAPS: usize = 8;
/// After this many caps it leaves one node in each market, which always meets the share.
pub(crate) const MOST_SPOT_CAPS: usize = 64;
/// The offerings that it considers for a node, beyond four times the markets that the share needs.
pub(crate) const SPARE_SPOT_CHOICES: usize = 32;

pub(crate) mod commitments {
    /// A twin is this much cheaper than its unit price makes it. Less leaves commitment unused where whole nodes fit
    /// badly; more buys ill-fitting nodes to use up the last of it.
    pub(crate) const TWIN_DISCOUNT: f64 = 0.2;
    /// Shares of the list price that a unit covers. A twin costs at least the first, so that free nodes are still filled
    /// well. The second is the guess where no LP is solved, and must beat spot. The third loosens a bound by as much.
    pub(crate) const LEAST_TWIN_PRICE: f64 = 0.02;
    pub(crate) const GUESSED_UNIT_PRICE: f64 = 0.05;
    pub(crate) const LEAST_UNIT_PRICE: f64 = 1e-3;
    /// Where few pods are solved exactly, twins cost this share of it, so that the bill is all but the whole objective.
    pub(crate) const TOKEN_UNIT_PRICE: f64 = 1e-4;
    /// A twin must save this share of its offering's price, and an offering has at most so many. Each slows the packing.
    pub(crate) const LEAST_TWIN_GAIN: f64 = 0.005;
    pub(crate) const MOST_TWINS: usize = 4;
    /// Commitments whose draws are in proportion to within this are one fund, which loosens a bound by as much.
    pub(crate) const FUND_TOLERANCE: f64 = 0.005;
    /// A fund that may cover this share of the on-demand offerings is used by whatever the packing buys.
    pub(crate) const BROAD_SHARE: f64 = 0.9;
    /// A plan that leaves this share of a commitment unused is taken to be kept from it.
    pub(crate) const UNUSED_SHARE: f64 = 0.1;
    /// Worths of a unit that are within this factor of each other tie.
    pub(crate) const TIED_WORTH: f64 = 1.01;
    /// The work of the LP that prices the units. Less loosens the bound and misleads the packing.
    pub(crate) const UNIT_PRICE_WORK: u64 = 200_000_000;
    /// The shares of the remaining time that this LP and the bound get under a time limit.
    pub(crate) const UNIT_PRICE_TIME: f64 = 0.2;
    pub(crate) const BOUND_TIME: f64 = 0.2;
    /// Up to this many pods, every guide is packed, since whole nodes stray furthest from the LP there.
    pub(crate) const FEW_PODS: usize = 32;
    /// The passes over the new nodes in search of other types, and the most nodes for which pairs are tried too.
    pub(crate) const RETYPE_SWEEPS: usize = 6;
    pub(crate) const MOST_NODES_IN_PAIRS: usize = 12;
    /// Covered offerings dominate no others, so the exhaustive search runs only up to this many pairs of a group of pods
    /// and a usage. Each bill that it works out counts as so many of its steps.
    pub(crate) const EXHAUSTIVE_CANDIDATES: usize = 8_192;
    pub(crate) const STEPS_A_BILL: u64 = 4;
}

pub(crate) mod repack {
    /// The work of all quick trials together, in units of about one offering or one bound pod. More finds better sets of
    /// nodes in small clusters, and takes proportionally longer.
    pub(crate) const SEARCH_WORK: usize = 600_000;
    /// The work spent on each of the summary's trade-offs, which would otherwise understate what fewer moves save.
    pub(crate) const TRADE_OFF_WORK: usize = SEARCH_WORK / 8;
    /// What a pod to pack adds to the work of a trial.
    pub(crate) const WORK_OF_A_MOVE: usize = 20;
    /// The work of the lower bound's LP. Less loosens the bound on large catalogs.
    pub(crate) const BOUND_WORK: u64 = 100_000_000;

    /// The trials that run side by side. It is fixed so that the plan does not depend on the number of threads.
    pub(crate) const BATCH: usize = 4;
    /// Past this many running pods, trials run one at a time, as each holds a problem in memory.
    pub(crate) const MOST_PODS_IN_BATCHES: usize = 20_000;
    /// Up to this many running pods, a trial that has begun is finished after the deadline, which takes a few milliseconds.
    pub(crate) const MOST_PODS_PAST_DEADLINE: usize = 1_000;

    /// Up to this many candidates, every subset may be tried. Each one more doubles the trials.
    pub(crate) const MOST_ENUMERATED: usize = 8;
    /// How many nodes are tried into a set, and how many out of it. The trials grow with its square.
    pub(crate) const NEIGHBOURS_EACH_WAY: usize = 16;
    /// Guesses at how much of the moved pods' cost goes to new nodes rather than idle room. Each gives a ranking to try.
    pub(crate) const REBOUGHT_SHARES: [f64; 3] = [1.0, 0.7, 0.0];

    /// The rounds of one trial. Each but the last keeps more nodes, and most trials need one or two.
    pub(crate) const MOST_ROUNDS: usize = 12;
    /// How often a quick trial packs afresh without its blocked nodes. That is slower than amending, and packs better.
    pub(crate) const FRESH_PACKINGS: usize = 2;
    /// A drain that must wait for another is tried again in each pass. Real chains of them are short.
    pub(crate) const MOST_PASSES: usize = 16;
    /// How many valid slots of a region are compared to find one on a node that is launched already, which delays a launch.
    pub(crate) const SLOTS_COMPARED: usize = 8;

    /// The optimizer rarely takes more than this share off a quick packing's new nodes. Where moves are charged, a set
    /// that would lose even then is not optimized.
    pub(crate) const MOST_OPTIMIZER_GAIN: f64 = 0.06;

    /// Where moves are charged, an earlier repack stands only if it gives up no more than this share of the best one's
    /// net saving. The margin alone is a share of the bill, which may be most of a small saving.
    pub(crate) const MOST_SAVING_FORGONE: f64 = 0.1;

    /// With commitments, a second set of nodes is not optimized once the first is within this gap. The nodes that are
    /// covered look cheap to keep, so there nearly always is a second, which doubles the time and rarely wins.
    pub(crate) const SECOND_SET_GAP: f64 = 0.025;

    /// The shares of the remaining time that these steps may take under a time limit. The optimizer gets what they leave.
    pub(crate) const PENDING_PODS_TIME: f64 = 0.2;
    pub(crate) const BOUND_TIME: f64 = 0.15;
    pub(crate) const SEARCH_TIME: f64 = 0.3;
    /// The search's share where no optimizer follows. The rest goes to the trade-offs.
    pub(crate) const SEARCH_TIME_WITHOUT_OPTIMIZER: f64 = 0.8;
}
