//! What one pod takes of one node's devices, whichever of them the scheduler picks.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use podpack_model::{Device, DeviceRequest, Profile, WantedDevices};

use super::search::{Choice, Constraint, Requests};
use super::wants::Want;

/// The devices of a node that matter to some pod, each as its profile and whether it is allocated, in ascending order.
pub type Layout = Vec<(Profile, bool)>;
/// All that one pod is charged for.
pub type Shape = Vec<Rc<Want>>;

/// So many of these devices, which are indices into the layout.
#[derive(Clone, PartialEq)]
pub struct Take {
    pub among: Vec<usize>,
    pub count: usize,
    /// Where they must agree in an attribute: the devices of each value.
    pub groups: Option<Vec<Vec<usize>>>,
}

pub struct Demand {
    /// Their devices are disjoint. `None` if the pod is kept off the node.
    pub takes: Option<Vec<Take>>,
    /// It is no more than the pod could need.
    pub is_exact: bool,
}

pub fn demand(shape: &Shape, layout: &Layout, profiles: &[Device]) -> Demand {
    let obstructs =
        |want: &Rc<Want>| layout.iter().any(|(profile, held)| !held && want.obstacles.contains_key(profile));
    if shape.iter().any(obstructs) {
        return Demand { takes: None, is_exact: false };
    }
    let requests = requests_on(shape, layout, profiles);
    if requests.choices.iter().any(|(_, choices)| choices.is_empty()) {
        return Demand { takes: None, is_exact: true };
    }
    if let Some(takes) = first_choices(&requests) {
        // A later alternative is no way out where it needs as many of the same devices.
        let is_no_way_out = |first: &Choice, later: &Choice| {
            later.count >= first.count && later.candidates.iter().all(|device| first.candidates.contains(device))
        };
        let mut all = requests.choices.iter().map(|(_, choices)| choices);
        let is_exact = all.all(|choices| choices.iter().all(|later| is_no_way_out(&choices[0], later)));
        return Demand { takes: Some(takes), is_exact };
    }
    match requests.can_be_met() {
        Some(true) => {}
        answer => return Demand { takes: None, is_exact: answer.is_some() },
    }
    if let Some(take) = within_one_group(&requests) {
        return Demand { takes: Some(vec![take]), is_exact: true };
    }
    // Which devices it gets depends on those that are left, so it is given all that it might take.
    let choices = requests.choices.iter().flat_map(|(_, choices)| choices);
    let among = Vec::from_iter(BTreeSet::from_iter(choices.flat_map(|choice| choice.candidates.iter().copied())));
    Demand { takes: Some(vec![Take { count: among.len(), among, groups: None }]), is_exact: false }
}

/// Leaves out the alternatives that the node cannot meet even on their own.
fn requests_on<'a>(shape: &Shape, layout: &Layout, profiles: &'a [Device]) -> Requests<'a> {
    let mut requests = Requests::default();
    for (claim, want) in shape.iter().enumerate() {
        let WantedDevices { requests: wanted, constraints } = &*want.devices;
        let selected = |request: &DeviceRequest| -> Vec<usize> {
            (0..layout.len()).filter(|&at| request.profiles.contains(&layout[at].0)).collect()
        };
        if want.is_plain && selected(&wanted[0][0]).is_empty() {
            continue;
        }
        let first = requests.constraints.len();
        requests.constraints.extend(constraints.iter().map(|constraint| {
            let value =
                |&(profile, _): &(Profile, bool)| profiles[profile as usize].attributes.get(&constraint.attribute);
            Constraint { distinct: constraint.distinct, values: layout.iter().map(value).collect() }
        }));
        let choice = |request: &DeviceRequest| {
            let names = [&*request.name, request.name.split('/').next().unwrap_or_default()];
            let covering = constraints.iter().zip(first..).filter(|(constraint, _)| {
                constraint.requests.is_empty() || constraint.requests.iter().any(|name| names.contains(&&**name))
            });
            let constraints: Vec<usize> = covering.map(|(_, at)| at).collect();
            let mut candidates = selected(request);
            let count = request.count.map_or(candidates.len(), |count| count as usize);
            let has_attributes =
                |device: usize| constraints.iter().all(|&at| requests.constraints[at].values[device].is_some());
            candidates.retain(|&device| !layout[device].1 && has_attributes(device));
            (1..=candidates.len().min(WantedDevices::MOST)).contains(&count).then_some(Choice {
                candidates,
                count,
                constraints,
            })
        };
        let choices: Vec<_> = wanted.iter().map(|all| (claim, all.iter().filter_map(choice).collect())).collect();
        requests.choices.extend(choices);
    }
    requests
}

/// The first alternative of each request, if any devices will do for those and they do not get in each other's way.
fn first_choices(requests: &Requests) -> Option<Vec<Take>> {
    let firsts = || requests.choices.iter().map(|(claim, choices)| (*claim, &choices[0]));
    for (at, Constraint { distinct, values }) in requests.constraints.iter().enumerate() {
        let covered = || firsts().map(|(_, choice)| choice).filter(|choice| choice.constraints.contains(&at));
        let devices: BTreeSet<usize> = covered().flat_map(|choice| &choice.candidates).copied().collect();
        let different = BTreeSet::from_iter(devices.iter().map(|&device| values[device])).len();
        if covered().map(|choice| choice.count).sum::<usize>() > 1
            && different != if *distinct { devices.len() } else { 1 }
        {
            return None;
        }
    }
    let (mut by_set, mut by_claim) = (BTreeMap::<&[usize], usize>::new(), BTreeMap::<usize, usize>::new());
    for (claim, choice) in firsts() {
        *by_set.entry(&choice.candidates).or_default() += choice.count;
        *by_claim.entry(claim).or_default() += choice.count;
    }
    let listed = || by_set.keys().flat_map(|set| set.iter());
    let fits = BTreeSet::from_iter(listed()).len() == listed().count()
        && by_set.iter().all(|(set, count)| *count <= set.len())
        && by_claim.values().all(|count| *count <= WantedDevices::MOST);
    fits.then(|| by_set.iter().map(|(set, &count)| Take { among: set.to_vec(), count, groups: None }).collect())
}

/// The take of a pod whose only request is for devices that agree in one attribute, such as their PCIe root.
fn within_one_group(requests: &Requests) -> Option<Take> {
    let ([(_, choices)], [Constraint { distinct: false, values }]) = (&requests.choices[..], &requests.constraints[..])
    else {
        return None;
    };
    let [Choice { candidates, count, constraints }] = &choices[..] else { return None };
    let mut groups = BTreeMap::<_, Vec<usize>>::new();
    candidates.iter().for_each(|&device| groups.entry(values[device]).or_default().push(device));
    let groups = Some(groups.into_values().collect());
    (!constraints.is_empty()).then(|| Take { among: candidates.clone(), count: *count, groups })
}
