//! HorizontalPodAutoscalers and KEDA's ScaledObjects: the bounds in which they hold a workload.

use ahash::HashMap;

use crate::error::Fallible;
use crate::options::Replicas;
use crate::syntax::{Field, Object};
use podpack_model::{Owner, Text};

/// By the namespace, kind and name of the target.
#[derive(Default)]
pub struct Autoscalers {
    horizontal: HashMap<(Text, Owner), Bounds>,
    keda: HashMap<(Text, Owner), Bounds>,
}

#[derive(Clone, Copy)]
struct Bounds {
    min: u32,
    max: u32,
    /// A count below `min` at which the target is left alone.
    idle: Option<u32>,
}

impl Autoscalers {
    /// The replicas of a workload that states this many, once its autoscaler has acted.
    pub fn replicas(&self, namespace: &Text, workload: &Owner, stated: u32) -> u32 {
        match self.of(namespace, workload) {
            Some(bounds) if bounds.idle != Some(stated) => stated.clamp(bounds.min, bounds.max),
            _ => stated,
        }
    }

    /// Its replicas at one of its autoscaler's bounds; `None` if it has none that acts.
    pub fn at_bound(&self, namespace: &Text, workload: &Owner, stated: u32, bound: Replicas) -> Option<u32> {
        let bounds = self.of(namespace, workload).filter(|bounds| bounds.max != u32::MAX)?;
        // KEDA wakes a workload from zero, and a HorizontalPodAutoscaler does not.
        let is_keda = self.keda.contains_key(&(namespace.clone(), workload.clone()));
        (is_keda || stated > 0).then_some(if bound == Replicas::Min { bounds.min } else { bounds.max })
    }

    pub fn scales(&self, namespace: &Text, workload: &Owner) -> bool {
        self.of(namespace, workload).is_some_and(|bounds| bounds.max != u32::MAX)
    }

    fn of(&self, namespace: &Text, workload: &Owner) -> Option<&Bounds> {
        let target = (namespace.clone(), workload.clone());
        // KEDA makes a HorizontalPodAutoscaler for each ScaledObject, and overrules it.
        self.keda.get(&target).or(self.horizontal.get(&target))
    }
}

pub fn read_horizontal(object: &Object, autoscalers: &mut Autoscalers) -> Fallible<()> {
    object.spec.check_spelling(&["minReplicas", "maxReplicas", "scaleTargetRef"]);
    let min = object.spec.get("minReplicas").integer()?.unwrap_or(1);
    let max = maximum(object.spec.get("maxReplicas"), min, u32::MAX)?;
    add(&mut autoscalers.horizontal, object, Bounds { min, max, idle: Some(0) })
}

pub fn read_scaled_object(object: &Object, autoscalers: &mut Autoscalers) -> Fallible<()> {
    const DEFAULT_MAX: u32 = 100;
    let spec = object.spec;
    spec.check_spelling(&["minReplicaCount", "maxReplicaCount", "idleReplicaCount", "scaleTargetRef"]);
    let bounds = if let Some(count) = object.annotation("autoscaling.keda.sh/paused-replicas").integer()? {
        Bounds { min: count, max: count, idle: None }
    } else if object.annotation("autoscaling.keda.sh/paused").is_true()? {
        Bounds { min: 0, max: u32::MAX, idle: None }
    } else {
        let min = spec.get("minReplicaCount").integer()?.unwrap_or(0);
        let max = maximum(spec.get("maxReplicaCount"), min, DEFAULT_MAX)?;
        Bounds { min, max, idle: spec.get("idleReplicaCount").integer()? }
    };
    add(&mut autoscalers.keda, object, bounds)
}

fn maximum(field: Field, min: u32, default: u32) -> Fallible<u32> {
    match field.integer()? {
        Some(max) if max < min => Err(field.refuse(format_args!("is below the minimum of {min}"))),
        max => Ok(max.unwrap_or(default.max(min))),
    }
}

fn add(by_target: &mut HashMap<(Text, Owner), Bounds>, object: &Object, bounds: Bounds) -> Fallible<()> {
    let target = object.spec.get("scaleTargetRef");
    let kind = target.get("kind").stated()?.unwrap_or_else(|| "Deployment".into());
    let held = by_target.entry((object.namespace(), Owner { kind, name: target.get("name").required()? }));
    // Two autoscalers of one target fight over it, so room is planned for the higher.
    let higher = |held: &mut Bounds| {
        *held =
            Bounds { min: held.min.max(bounds.min), max: held.max.max(bounds.max), idle: held.idle.min(bounds.idle) }
    };
    held.and_modify(higher).or_insert(bounds);
    Ok(())
}
