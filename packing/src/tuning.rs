//! Every tuned constant, with what it trades. None affects whether a solution is valid or a bound is true.

// Construction

/// A fill scans every item, so larger problems are packed in parts of this many. Smaller parts are quicker and dearer.
pub const ITEMS_IN_A_PART: usize = 900;
/// The worst bins of all parts, up to this share of the cost, are packed again together. More is slower and cheaper.
pub const REPACKED_SHARE: f64 = 0.12;
/// The batches that the greedy may scan. More buys further passes and more bin types tried for each bin.
pub const GREEDY_LEAST_WORK: usize = 60_000;
/// What each copy of an item adds to [`GREEDY_LEAST_WORK`].
pub const GREEDY_WORK_AN_ITEM: usize = 100;
/// Each pass corrects the item values and gains less than the one before.
pub const MOST_PASSES: usize = 6;
/// No further pass is made once the cost is within this factor of the items' first values. Nearer to 1 is slower.
pub const GOOD_PASS: f64 = 1.04;
/// While every pass exceeds those values by this factor, there is this much more work. Such a pass is often 4% too dear.
pub const POOR_PASS: f64 = 1.07;
pub const POOR_PASS_WORK: usize = 200_000;
/// Another bin type is tried only if it may beat the best fill by this factor. Nearer to 1 is slower.
pub const NEAR_ENOUGH: f64 = 1.005;
/// How much of a bin type's estimate survives one poor fill. Lower is quicker, and gives up on good types by chance.
pub const ESTIMATE_KEPT: f64 = 0.6;
/// An urgent item starts a bin only if worth this share of its room's price there. Lower buys dear bins for it.
pub const LEAST_VALUE_FOR_ROOM: f64 = 0.75;
/// The weight in a fill of a resource that costs nothing. Without it that resource runs out first; more wastes others.
pub const FREE_RESOURCE_WEIGHT: f64 = 0.02;
/// How steeply a fill prefers items with few cheap bins to go to, over items that fit better.
pub const PRIORITY_EXPONENT: i32 = 8;
/// How often a fill squares an item's value for its share of the room; at most 4. More takes small items first, and
/// leaves none for the gaps of later bins. An existing bin's room is of any shape, and so needs more care.
pub const NEW_BIN_SQUARINGS: u32 = 1;
pub const EXISTING_BIN_SQUARINGS: u32 = 4;
/// How steeply the limits that need most bins outweigh the others. Lower spreads the premium too thin to matter.
pub const URGENCY_EXPONENT: i32 = 4;
/// The premium, as a multiple of the cheapest bin's price. Less leaves copies to end up alone; more buys ill-filled bins.
pub const PREMIUM_SCALE: f64 = 1.5;
/// A bin earns the whole premium from this part of its even share on. Less buys too many bins, and more too few.
pub const EVEN_SHARE: f64 = 0.7;
/// Once a pass has bought this many times the bins that any limit needs, later ones treat no item as urgent, which
/// keeps them for the gaps. With less, copies end up alone.
pub const AMPLE_BINS: f32 = 4.0;
/// A class takes the resource prices of one of so many others that has the same offers. More compare in quadratic time.
pub const MOST_COMPARED_CLASSES: usize = 32;
/// Rounds of multiplicative weights for the resource prices: time against accuracy.
pub const PRICE_ROUNDS: usize = 120;

// The flow LP

/// How many limits become resources. Each tightens the bound, and adds a row for every bin type.
pub const MOST_SHARED_LIMITS: usize = 8;
/// Beyond this many items, those of like shape are aggregated: a smaller LP and a looser bound.
pub const MOST_DEMANDS: usize = 600;
/// Existing bins are merged into this many groups. Fewer make a smaller LP that overrates their room.
pub const MOST_EXISTING_GROUPS: usize = 24;
/// The first bin types are those of a packing of about this many copies. With fewer, the LP needs more rounds.
pub const SAMPLED_COPIES: usize = 1000;
/// The bin types that enter at once: fewer solves against a larger LP.
pub const TYPES_A_ROUND: usize = 4;
/// Beside them, the best type on each of this many quotas enters.
pub const MOST_QUOTAS_A_ROUND: usize = 24;
/// A proof first solves the knapsack of one bin type in so many. With fewer, it rules fewer of the others out.
pub const SAMPLED_TYPE_STRIDE: usize = 16;
/// An LP stops this near its optimum when it is solved for a bound.
pub const BOUND_GAP: f64 = 1e-4;
/// The same when it is solved to be rounded, which loses more than this anyway.
pub const ROUNDING_GAP: f64 = 2e-3;
/// Each further round takes longer and gains less, so that gap widens to this as the LP uses up its work.
pub const ROUNDING_GAP_AT_LAST: f64 = 0.25;
/// Rounding chooses among this many bins for each item. More fit better, in quadratic time.
pub const ROUNDING_BATCH: usize = 48;

// Column generation

/// A bin is worth more than its price only beyond this share of it, and every bound gives up the same share. Less
/// would chase HiGHS's own rounding errors.
pub const TOLERANCE: f64 = 1e-6;
/// The master LP has a row for each item, and is too slow with more.
pub const MASTER_MOST_ITEMS: usize = 600;
/// It is used where bins of no more items than this are most of the cost. With more, pricing is inexact and there is little to gain.
pub const MOST_ITEMS_IN_A_COLUMN: u32 = 12;
/// With no more distinct items than this, pricing is exact enough for a bound however many a bin holds.
pub const FEW_ITEMS_TO_PRICE: usize = 50;
/// A bound is given up once its gap to the LP is over this, divided by the square of the share of its work that is spent:
/// a half after a quarter of the work, and an eighth after half of it. More lets it run on for nothing.
pub const PROMISING_GAP: f64 = 1.0 / 32.0;
/// A bound without the limits is tried too if so many items merge into one in the mean. With fewer it is no quicker.
pub const LEAST_MERGED_ITEMS: usize = 2;
/// It gets the work divided by this, on top.
pub const MERGED_WORK_DIVISOR: u64 = 4;
/// The first LP and the integer program get columns that are worth this share of their price. Lower makes them larger.
pub const NEARLY_PAYING: f64 = 0.97;
/// The most work on the first columns for each item. Their prices are a guess, so the very best are of no more use.
pub const FIRST_PRICING_WORK: u64 = 100_000;
/// The fewest and most columns that enter at once: fewer solves against a larger LP.
pub const COLUMNS_A_ROUND: (usize, usize) = (20, 150);
/// A round of pricing's work, and what each item adds. More finds better columns, in fewer and slower rounds.
pub const PRICING_WORK: (u64, u64) = (20_000, 200);
/// A bound, and the LP that is rounded, start with this many times that work. With less they creep up on their optimum.
pub const PRICING_WORK_FACTOR: u64 = 4;
/// A dive ends once its LP exceeds the cost to beat by this factor. The LP is not at its optimum, so 1 is too strict.
pub const DIVE_CUTOFF: f64 = 1.002;
/// A remainder of no more items is finished as an integer program, which is better than diving and far slower.
pub const SMALL_REMAINDER: usize = 24;
/// That program's columns, and the subproblems that it may branch into: time against finding its optimum.
pub const INTEGER_COLUMNS: usize = 300;
pub const INTEGER_BRANCHES: i32 = 50;
/// It counts for this much work times the square of its columns, so with little work it gets fewer.
pub const INTEGER_WORK: u64 = 1000;
/// The work of finding those columns. More finds hardly better ones.
pub const INTEGER_PRICING_WORK: u64 = 200_000;
/// Pricing with this much work for one bin type spends as much again on a best-first search.
pub const THOROUGH_PRICING: u64 = 1 << 18;
/// For a bound, that search always follows, and the depth-first one gets only enough to list the loads of a small bin.
pub fn bound_listing_work(work: u64) -> u64 {
    work.min(2000 + work / 4)
}
/// What one item of one knapsack LP counts for in pricing's work, so that work follows time.
pub const KNAPSACK_WORK: u64 = 30;
/// The same for one branch of that search, beside its LP's items.
pub const BRANCH_WORK: u64 = 240;
/// A knapsack LP stops after this many pivots, with a looser bound.
pub const MOST_PIVOTS: usize = 60;

// Branch and price

/// The first columns get the work divided by this, since the branches need most of it.
pub const ROOT_WORK_DIVISOR: u64 = 8;
/// Bin types are left out by prices that are checked to within this factor, with so many times a round's work. Nearer to
/// 1 leaves out more of them, and takes longer to prove.
pub const ROOT_SHARE: f64 = 1.0003;
pub const ROOT_PRICING_FACTOR: u64 = 8;
/// Each type's own knapsack then gets a round's work divided by this. One that it leaves undecided is kept.
pub const FIXING_WORK_DIVISOR: u64 = 16;
/// A count this near a whole number is not branched on.
pub const WHOLE_COUNT: f64 = 1e-4;

// Randomized rounding

/// Its LP has a row for each item, and converges the slower the more of them share a bin. So it is used up to this many
/// items, and while their square is no more than so many times the bins. Beyond, the search saves more for the work.
pub const MOST_ROUNDED_ITEMS: usize = 300;
pub const MOST_SQUARED_ITEMS_A_BIN: usize = 500;
/// A shorter run would end before the LP has good columns.
pub const LEAST_WORK_TO_ROUND: u64 = 4_000_000;
/// Its share of the default work, and of any work after that, by when it has little left to find.
pub const ROUNDING_SHARE: f64 = 0.8;
pub const LATE_ROUNDING_SHARE: f64 = 0.3;
/// The LP's first columns get the work divided by this.
pub const FIRST_COLUMNS_DIVISOR: u64 = 10;
/// The LP's work in one step. Less rounds fresher solutions, and leaves cores waiting more often.
pub const MASTER_STEP_WORK: u64 = 600_000;
/// How many units of that LP's work take as long as one of the search's.
pub const ROUNDED_LP_WORK: u64 = 2;
/// Its pricing ends once a round of this much work finds no column.
pub const MOST_ROUNDED_PRICING: u64 = 2_000_000;
/// A step has this many tries for each task, or one for so much of the LP's last step, which keeps the other cores busy.
pub const ROUNDINGS_A_TASK: usize = 2;
pub const LP_WORK_A_ROUNDING: u64 = 150_000;
/// A column's chance is cut at random by up to this share, and it is bought if that leaves more than a threshold which is
/// drawn from this range. The greedy needs a fair remainder to pack well, so buying more is no better.
pub const ROUNDING_NOISE: f64 = 0.7;
pub const LEAST_CHANCE: (f64, f64) = (0.25, 0.4);
/// Only a column's last so many copies are drawn. With more, the greedy's part outgrows the search that mends it.
pub const DRAWN_COPIES: usize = 3;
/// A column is bought only if the items that are left make up this share of its worth. Less buys ill-filled bins.
pub const LEAST_WORTH_LEFT: f64 = 0.97;
/// The work of the search that mends a try: more tries against better ones.
pub const ROUNDING_MENDING_WORK: u64 = 150_000;

// Perfect packing

/// It may take this part of a turn of column generation, and its listing this part of that.
pub const PERFECT_WORK_DIVISOR: u64 = 2;
pub const PERFECT_LISTING_DIVISOR: u64 = 4;
/// With more full loads than this for each item, the other methods find enough of them.
pub const MOST_FULL_LOADS_AN_ITEM: usize = 32;
/// Sweeps of scaling before the first dive, and after each purchase: quicker dives against more that succeed.
pub const FIRST_SCALING_SWEEPS: u32 = 200;
pub const SCALING_SWEEPS: u32 = 20;
/// How far a sweep moves the weights. At 2 they oscillate.
pub const SCALING_STEP: f64 = 1.5;
/// Where so many dives fail, there is probably no cover.
pub const MOST_COVER_DIVES: u32 = 100;

// Local search

/// The temperature, as a share of the mean price of a bin. Higher escapes more local optima and settles more slowly.
pub const TEMPERATURE: f64 = 0.02;
/// How many bins an exchange closes, and opens, is drawn from these. Larger exchanges reach further and mostly fail.
pub const EXCHANGE_SIZES: [usize; 8] = [1, 1, 1, 2, 2, 2, 2, 3];
/// A bin type is drawn at random only if its room is worth this share of its price. Lower wastes proposals.
pub const WORTHWHILE_VALUE: f64 = 0.8;
/// Slack is tracked for this many groups of bin types, at most 32. More refuse hopeless exchanges sooner, at a cost.
pub const MOST_GROUPS: usize = 32;
/// How many steps a repair goes on without progress: more exchanges tried against more of them repaired.
pub const PATIENCE: u32 = 200;
/// A polish has one step of patience for so much work, and at least so many. With more, one failed repair would take
/// many times a small problem's work.
pub const POLISH_WORK_A_STEP: u64 = 80;
pub const LEAST_POLISH_PATIENCE: u32 = 40;
/// A repair has made progress once the overflow falls to this share of its least so far.
pub const PROGRESS: f32 = 0.85;
/// How many of an overfull bin's items are tried before it counts as stuck: quicker steps against better ones.
pub const ITEMS_TRIED: usize = 4;
/// Once it has a trade, a step looks for a better one until it has done this much work.
pub const TRADE_WORK: u64 = 60;
/// What starting a scan for a trade counts for, so that work follows time where there are few bins.
pub const TRADE_SCAN_WORK: u64 = 4;
/// A stuck bin's overflow weight grows by the first factor plus up to the second. Faster growth cycles more.
pub const WEIGHT_GROWTH: (f32, f32) = (2.0, 0.7);
/// The least and most of the bought bins that are ruined at once. With fewer, an exchange would do as well.
pub const RUINED_SHARE: (f64, f64) = (0.2, 0.6);
/// The work and patience of the search that follows: more tries against better ones.
pub const MENDING_WORK: u64 = 400_000;
pub const MENDING_PATIENCE: u32 = 50;
/// What the greedy's part of a try counts for, and the whole try.
pub const REPACKING_WORK: u64 = 100_000;
pub const RECREATION_WORK: u64 = MENDING_WORK + REPACKING_WORK;
/// The next try starts from the result if that exceeds the best by no more than this factor. Higher drifts away.
pub const RECREATION_THRESHOLD: f64 = 1.005;

// The optimizer's rounds

/// Enough bins for their spare room to add up to one of them, and few enough to scan quickly.
pub const BINS_IN_A_PART: usize = 64;
/// The bins in a part for column generation, turn by turn. Large parts gain more and take longer.
pub const COLUMN_PART_SIZES: [usize; 4] = [96, 32, 64, 128];
/// The search's work on one part in one round, about a hundredth of a second. Less mixes the parts more often.
pub const ROUND_WORK: u64 = 1_000_000;
/// The search gives way to ruin and recreate after as many rounds without a saving as it has parts, up to this many.
pub const MOST_STALE_ROUNDS: usize = 3;
/// That gets no more than this share of the work, since only the search looks at larger parts, and with more patience.
pub const RECREATION_SHARE: f64 = 0.75;
/// Its tries on one part in one round, and the bins in a part. A larger part takes too long to mend.
pub const RECREATION_TRIES: u64 = 4;
pub const BINS_TO_RECREATE: usize = 32;
/// Column generation on a part gets this much work for the square of its items. With less the LP stops short.
pub const MASTER_WORK: u64 = 4000;
/// How many units of column generation's work take as long as one of the search's.
pub const COLUMN_WORK: u64 = 3;
/// A rounded solution that is dearer by no more than this factor is searched for so many rounds beside the one at hand,
/// unless it buys more bins than this. Its mix of types is often the better one, though its last bins are poor.
pub const RIVAL_RATIO: f64 = 1.06;
pub const RIVAL_ROUNDS: usize = 2;
pub const MOST_RIVAL_BINS: usize = 256;
/// The first turn of column generation comes once all the work, at the search's rate, would close no more than this
/// share of the gap. More gives it turns where the search does better.
pub const SLOW_SEARCH: f64 = 0.5;
/// A run has stalled if the later half of its work saved less than this share of the cost. Less is slower.
pub const STALL_SAVING: f64 = 0.0015;
/// It does not count as stalled while the cost is over this multiple of what would be enough.
pub const FAR_FROM_ENOUGH: f64 = 1.016;
/// It first does this share of its work, and this much for each pair of an item and a bin type. Less stops by chance.
pub const LEAST_BEFORE_STALL: f64 = 0.1;
pub const WORK_A_PAIR: u64 = 500;
/// While the later half of its work saved this share of the cost, a run goes on, up to this multiple of its work.
pub const EXTRA_WORK_SAVING: f64 = 0.01;
pub const MOST_EXTRA_WORK: f64 = 3.0;

// The exact methods

/// With more distinct items, or more copies in all, there are nearly always too many loads to list.
pub const EXACT_MOST_ITEMS: usize = 24;
pub const EXACT_MOST_COPIES: u64 = 500;
/// How many of the dynamic program's splits it may try for each unit of work.
pub const SPLITS_A_WORK: f64 = 2.0;
/// Listing loads may take the work divided by this in steps. With more loads, branching would get nowhere.
pub const WORK_A_LISTING_STEP: u64 = 32;
/// How many LPs may look for the loads of one purchase. With fewer, the search moves on and the optimum is not proved.
pub const FILLING_STEPS: u32 = 200;
