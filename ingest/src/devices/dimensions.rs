//! Restates what pods take of devices as amounts of a few resources.
//!
//! On each layout, each set of devices that a pod draws on gives one limit: the pods' weights may add up to so much.
//! Whatever keeps to all the limits gets its devices in any order of binding, whichever ones the scheduler picks.
//! Layouts whose limits give the pods the same weights share a dimension, so the usual GPUs need only one.

use std::collections::BTreeSet;

use podpack_model::{Device, InputError};

use super::demand::{Layout, Shape, Take, demand};
use crate::error::Fallible;
use crate::options::ReadOptions;

const MAX_DIMENSIONS: usize = 256;

pub struct Dimension {
    /// By shape.
    pub weights: Vec<i64>,
    /// By layout.
    pub room: Vec<Room>,
    /// It only keeps pods off the layouts that cannot serve them.
    pub is_gate: bool,
}

#[derive(Clone, Copy)]
pub enum Room {
    Fixed(i64),
    /// It must not run short, and no pod that the layout serves weighs more than this.
    ForEachPod(i64),
}

pub struct Encoding {
    pub dimensions: Vec<Dimension>,
    /// By shape: some layout serves it.
    pub is_served: Vec<bool>,
    /// It leaves out no plan that the scheduler could bind.
    pub is_exact: bool,
}

/// The takes of each shape on one layout; `None` for a shape that it does not serve.
type Takes = Vec<Option<Vec<Take>>>;

struct Limit {
    /// By shape; `None` where any weight will do, since the shape is kept off the layout.
    weights: Vec<Option<i64>>,
    most: i64,
}

/// `pods` is how many each shape has.
pub fn encode(
    shapes: &[&Shape],
    pods: &[usize],
    layouts: &[&Layout],
    profiles: &[Device],
    options: &ReadOptions,
) -> Fallible<Encoding> {
    let (mut is_exact, mut served, mut limits) = (true, Vec::new(), Vec::new());
    for (at, layout) in layouts.iter().enumerate() {
        options.check_deadline()?;
        let demands: Vec<_> = shapes.iter().map(|shape| demand(shape, layout, profiles)).collect();
        let mut takes: Takes = demands.iter().map(|demand| demand.takes.clone()).collect();
        is_exact &= demands.iter().all(|demand| demand.is_exact) & settle_groups(&mut takes);
        let sets: BTreeSet<&[usize]> = takes.iter().flatten().flatten().map(|take| &take.among[..]).collect();
        is_exact &= sets.iter().all(|a| sets.iter().all(|b| a == b || common(a, b) == 0));
        limits.extend(sets.iter().map(|set| (at, limit(set, &takes, pods))));
        served.push(takes.iter().map(Option::is_some).collect::<Vec<bool>>());
    }
    let mut dimensions = merge(limits, &served)?;
    let gates = gates(&dimensions, &served, shapes.len())?;
    dimensions.extend(gates);
    let is_served = (0..shapes.len()).map(|shape| served.iter().any(|on| on[shape])).collect();
    Ok(Encoding { dimensions, is_served, is_exact })
}

fn common(a: &[usize], b: &[usize]) -> usize {
    a.iter().filter(|device| b.binary_search(device).is_ok()).count()
}

/// Pods of other takes can break up groups, so beside them a take within a group gets all its devices. False if any does.
fn settle_groups(takes: &mut Takes) -> bool {
    let (all, mut is_exact): (Vec<Take>, _) = (takes.iter().flatten().flatten().cloned().collect(), true);
    for take in takes.iter_mut().flatten().flatten().filter(|take| take.groups.is_some()) {
        if all.iter().any(|other| other != take && common(&other.among, &take.among) > 0) {
            (take.count, take.groups, is_exact) = (take.among.len(), None, false);
        }
    }
    is_exact
}

/// Keeps enough of the set for the pods that draw on it, even if the other pods take all that they can of it.
fn limit(set: &[usize], takes: &Takes, pods: &[usize]) -> Limit {
    let all = || takes.iter().flatten().flatten();
    let of_groups = |take: &Take| Some(take.groups.as_ref()?.iter().map(|it| it.len() - it.len() % take.count).sum());
    let size = all().filter(|take| take.among == set).find_map(of_groups).unwrap_or(set.len());
    let touching = all().filter(|take| common(&take.among, set) > 0);
    let beyond = BTreeSet::from_iter(touching.flat_map(|take| &take.among)).len() - set.len();

    // Other pods need keep to the set's size only beside one of its own. No sum can say that, so either they always
    // keep to it, or each of its own pods is also charged for the devices beyond it.
    let with_surcharge = |surcharge: usize| {
        let weight = |take: &Take| match take.among == set {
            true => take.count + surcharge,
            false => take.count.min(common(&take.among, set)),
        };
        let weights = takes.iter().map(|of_shape| Some(of_shape.as_ref()?.iter().map(weight).sum::<usize>() as i64));
        Limit { weights: weights.collect(), most: (size + surcharge) as i64 }
    };
    let nodes_needed = |limit: &Limit| {
        let total: f64 =
            limit.weights.iter().zip(pods).map(|(weight, &pods)| weight.unwrap_or(0) as f64 * pods as f64).sum();
        total / limit.most as f64
    };
    let [plain, surcharged] = [0, beyond].map(with_surcharge);
    if nodes_needed(&surcharged) < nodes_needed(&plain) { surcharged } else { plain }
}

/// Puts each limit, given with its layout, into the first dimension whose weights agree with its own.
fn merge(mut limits: Vec<(usize, Limit)>, served: &[Vec<bool>]) -> Fallible<Vec<Dimension>> {
    // Those that fix the most weights go first, so that the others can join them.
    limits.sort_by_cached_key(|(_, limit)| limit.weights.iter().filter(|weight| weight.is_none()).count());
    let (mut all_weights, mut all_most) = (Vec::<Vec<Option<i64>>>::new(), Vec::<Vec<Option<i64>>>::new());
    for (layout, Limit { weights, most }) in limits {
        let agrees =
            |held: &Vec<Option<i64>>| held.iter().zip(&weights).all(|(a, b)| a.is_none() || b.is_none() || a == b);
        let at = all_weights.iter().position(agrees).unwrap_or_else(|| {
            all_weights.push(weights.clone());
            all_most.push(vec![None; served.len()]);
            all_weights.len() - 1
        });
        check_count(all_weights.len())?;
        all_weights[at].iter_mut().zip(weights).for_each(|(held, weight)| *held = held.or(weight));
        all_most[at][layout] = Some(all_most[at][layout].map_or(most, |held| held.min(most)));
    }
    let dimension = |(weights, most): (Vec<Option<i64>>, Vec<Option<i64>>)| {
        let weights: Vec<i64> = weights.into_iter().map(|weight| weight.unwrap_or(0)).collect();
        let room = most.iter().zip(served).map(|(most, on)| most.map_or_else(|| ample(&weights, on), Room::Fixed));
        Dimension { room: room.collect(), weights, is_gate: false }
    };
    Ok(all_weights.into_iter().zip(all_most).map(dimension).collect())
}

fn ample(weights: &[i64], is_served: &[bool]) -> Room {
    match weights.iter().zip(is_served).filter(|(_, is_served)| **is_served).map(|(weight, _)| *weight).max() {
        None | Some(0) => Room::Fixed(0),
        Some(heaviest) => Room::ForEachPod(heaviest),
    }
}

/// Closes each layout to the shapes that it does not serve and that the limits alone would let in.
fn gates(limits: &[Dimension], served: &[Vec<bool>], shapes: usize) -> Fallible<Vec<Dimension>> {
    let mut members: Vec<Vec<usize>> = Vec::new();
    let slips_in = |shape: usize, layout: usize| {
        let is_too_heavy =
            |limit: &Dimension| matches!(limit.room[layout], Room::Fixed(most) if limit.weights[shape] > most);
        !served[layout][shape] && !limits.iter().any(is_too_heavy)
    };
    let to_close: Vec<Vec<usize>> =
        (0..shapes).map(|shape| (0..served.len()).filter(|&layout| slips_in(shape, layout)).collect()).collect();
    // A gate is open on the layouts that serve any of its shapes.
    let stays_closed = |shape: usize, other: usize| to_close[shape].iter().all(|&layout| !served[layout][other]);
    for shape in (0..shapes).filter(|&shape| !to_close[shape].is_empty()) {
        let suits =
            |gate: &Vec<usize>| gate.iter().all(|&other| stays_closed(shape, other) && stays_closed(other, shape));
        match members.iter().position(suits) {
            Some(at) => members[at].push(shape),
            None => members.push(vec![shape]),
        }
        check_count(limits.len() + members.len())?;
    }
    let gate = |members: Vec<usize>| {
        let weights: Vec<i64> = (0..shapes).map(|shape| members.binary_search(&shape).is_ok().into()).collect();
        Dimension { room: served.iter().map(|on| ample(&weights, on)).collect(), weights, is_gate: true }
    };
    Ok(members.into_iter().map(gate).collect())
}

fn check_count(dimensions: usize) -> Fallible<()> {
    if dimensions <= MAX_DIMENSIONS {
        return Ok(());
    }
    Err(InputError::over_limit(format!("the device claims select over {MAX_DIMENSIONS} different sets of devices")))
}
