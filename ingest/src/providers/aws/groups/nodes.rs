//! The nodes of a group: those in the input, and the replicas that are still on their way.

use ahash::HashMap;

use super::group::{Group, MachineState, is_startup_taint};
use crate::error::Fallible;
use crate::karpenter::candidate::Candidate;
use crate::kubernetes::nodes::{Member, label};
use podpack_model::{Node, NodeStage, Offering, Pool, Text, keys};

/// The most nodes that groups may stand for without their being in the input.
const MAX_COMING: usize = 100_000;

/// Assigns the group's nodes to its pool, and returns how many of its replicas are present or stopped.
pub fn adopt(group: &Group, pool: usize, members: &mut [Member]) -> usize {
    let mut machines: HashMap<&Text, MachineState> = HashMap::default();
    for (id, state) in group.machines.iter().filter_map(|(id, state)| Some((id.as_ref()?, *state))) {
        machines.entry(id).and_modify(|held| *held = state.max(*held)).or_insert(state);
    }
    let mut filled = machines.values().filter(|state| **state == MachineState::Stopped).count();
    filled += group.machines.iter().filter(|machine| **machine == (None, MachineState::Stopped)).count();
    for member in members.iter_mut().filter(|member| member.node.claim.is_none() && member.node.pool.is_none()) {
        let Some(state) = state_of(group, member, &machines) else { continue };
        (member.node.pool, member.in_group) = (Some(pool), true);
        member.node.do_not_disrupt |= member.scale_down_disabled;
        if member.node.taints.iter().any(is_startup_taint) {
            member.node.taints.retain(|taint| !is_startup_taint(taint));
            member.node.stage = NodeStage::Registered;
        }
        member.node.deleting |= state == MachineState::Gone;
        if state == MachineState::Stopped {
            member.mark_unusable();
        } else if !member.node.deleting {
            filled += 1;
        }
    }
    filled
}

/// `None` if the node is not the group's.
fn state_of(group: &Group, member: &Member, machines: &HashMap<&Text, MachineState>) -> Option<MachineState> {
    let by_machine = member.provider_id.as_ref().and_then(|id| machines.get(id)).copied();
    let marked = group.member_labels.iter().any(|(key, value)| member.node.labels.get(key) == Some(value));
    // A MachineSet's name is its MachineDeployment's and a suffix.
    let owns = |owner: &Text| match &*group.kind {
        "MachineDeployment" => owner.rsplit_once('-').is_some_and(|(name, _)| name == &*group.name),
        instance_type => instance_type == "MachinePool" && *owner == group.name,
    };
    let by_annotation = group.machines.is_empty() && member.machine_owner.as_ref().is_some_and(owns);
    by_machine.or((marked || by_annotation).then_some(MachineState::Alive))
}

/// Adds an empty node to `coming` for each replica beyond those `present`. The pool comes with its index.
pub fn add_coming(
    group: &Group,
    (at, pool): (usize, &Pool),
    present: usize,
    own: &[&Member],
    coming: &mut Vec<Member>,
) -> Fallible<()> {
    let Some(instance_type) = pool.catalog.types.first() else { return Ok(()) };
    let lacking = (group.size as usize).saturating_sub(present);
    if coming.len() + lacking > MAX_COMING {
        let message = format!("node group {} stands for more than the limit of {MAX_COMING} nodes", group.name);
        let mut error = group.place.fail("", message);
        error.too_large = true;
        return Err(error);
    }
    let in_zone = |offering: &Offering| {
        own.iter().filter(|member| label(&member.node.labels, keys::ZONE) == Some(&offering.zone)).count()
    };
    let mut zones: Vec<_> = instance_type.offerings.iter().map(|offering| (in_zone(offering), offering)).collect();
    for number in 1..=lacking {
        // An Auto Scaling group fills its emptiest zone first.
        let Some((count, offering)) = zones.iter_mut().min_by_key(|(count, _)| *count) else { break };
        *count += 1;
        let node = Node {
            name: format!("{}-coming-{number}", pool.name).into(),
            labels: Candidate { pool_labels: &pool.labels, instance_type, offering }.labels(&[]),
            taints: pool.taints.clone(),
            capacity: instance_type.capacity.clone(),
            allocatable: instance_type.allocatable.clone(),
            volume_limits: instance_type.volume_limits.clone(),
            pool: Some(at),
            stage: NodeStage::Coming,
            price: Some(offering.price),
            spot: *offering.capacity_type == *keys::SPOT,
            on_demand: *offering.capacity_type == *keys::ON_DEMAND,
            ..Node::default()
        };
        coming.push(Member { node, ..Member::default() });
    }
    Ok(())
}
