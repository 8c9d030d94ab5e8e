package main

import (
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
)

// decodePool reads a NodePool as it would be once stored and reconciled.
func decodePool(document json.RawMessage) (*v1.NodePool, error) {
	pool := &v1.NodePool{}
	// Once decoded, "Never" cannot be told from an absent duration.
	var stated struct {
		Spec struct {
			Disruption struct{ ConsolidateAfter *string }
		}
	}
	for _, target := range []any{pool, &stated} {
		if err := json.Unmarshal(document, target); err != nil {
			return nil, err
		}
	}
	disruption := &pool.Spec.Disruption
	if stated.Spec.Disruption.ConsolidateAfter == nil {
		disruption.ConsolidateAfter = v1.MustParseNillableDuration("0s")
	}
	if disruption.ConsolidationPolicy == "" {
		disruption.ConsolidationPolicy = v1.ConsolidationPolicyWhenEmptyOrUnderutilized
	}
	// The CRD's default of 10% would keep Karpenter from merging the nodes of a small cluster at all.
	if len(disruption.Budgets) == 0 {
		disruption.Budgets = []v1.Budget{{Nodes: "100%"}}
	}
	pool.Spec.Template.Spec.NodeClassRef = nodeClass()
	if len(pool.Status.Conditions) == 0 {
		pool.StatusConditions().SetTrue(v1.ConditionTypeValidationSucceeded)
		pool.StatusConditions().SetTrue(v1.ConditionTypeNodeClassReady)
	}
	return pool, nil
}

// defaultPod does what the API server and kube-scheduler do to a pod before Karpenter sees it.
func defaultPod(pod *corev1.Pod) {
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			defaultRequests(&containers[i].Resources)
		}
	}
	if pod.Spec.NodeName != "" || podutils.IsTerminal(pod) || len(pod.Spec.SchedulingGates) > 0 {
		return
	}
	pod.Status.Phase = corev1.PodPending
	pod.Status.Conditions = slices.Insert(pod.Status.Conditions, 0, corev1.PodCondition{
		Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable,
	})
}

func defaultRequests(resources *corev1.ResourceRequirements) {
	for name, limit := range resources.Limits {
		if resources.Requests == nil {
			resources.Requests = corev1.ResourceList{}
		}
		if _, ok := resources.Requests[name]; !ok {
			resources.Requests[name] = limit
		}
	}
}
