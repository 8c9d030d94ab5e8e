package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	labelsets "sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"
)

// apply plays the cloud and kube-scheduler: it launches each claim and binds each pod where Karpenter meant it to go.
func (s *simulation) apply(ctx context.Context, results scheduling.Results) error {
	podsByNode := map[string][]*corev1.Pod{}
	for _, node := range results.ExistingNodes {
		podsByNode[node.Name()] = node.Pods
	}
	for _, claim := range results.NewNodeClaims {
		name, err := s.launch(ctx, claim)
		if err != nil {
			return err
		}
		podsByNode[name] = claim.Pods
	}
	var errs []error
	for _, b := range inSchedulingOrder(podsByNode) {
		errs = append(errs, s.bind(ctx, b.pod, b.node))
	}
	s.store.indexPods()
	return errors.Join(errs...)
}

type binding struct {
	pod  *corev1.Pod
	node string
}

// inSchedulingOrder recovers the order of Karpenter's decisions, on which spreads depend, from the order of its queue.
// A pod that joined its node after one from further down the queue was tried again, and so comes in a later lap.
func inSchedulingOrder(podsByNode map[string][]*corev1.Pod) []binding {
	pods := lo.Flatten(lo.Values(podsByNode))
	data := lo.SliceToMap(pods, func(pod *corev1.Pod) (types.UID, *scheduling.PodData) {
		return pod.UID, &scheduling.PodData{Requests: resources.RequestsForPods(pod)}
	})
	turn := map[types.UID]int{}
	for i, pod := range scheduling.NewQueue(pods, data).List() {
		turn[pod.UID] = i
	}
	var bindings []binding
	for node, held := range podsByNode {
		for i, pod := range held {
			for i > 0 && turn[pod.UID] < turn[held[i-1].UID] {
				turn[pod.UID] += len(pods)
			}
			bindings = append(bindings, binding{pod, node})
		}
	}
	slices.SortFunc(bindings, func(a, b binding) int { return cmp.Compare(turn[a.pod.UID], turn[b.pod.UID]) })
	return bindings
}

func (s *simulation) bind(ctx context.Context, scheduled *corev1.Pod, node string) error {
	// The scheduler's copy may have lost preferences, which the stored pod keeps.
	pod := &corev1.Pod{}
	if err := s.store.Get(ctx, types.NamespacedName{Namespace: scheduled.Namespace, Name: scheduled.Name}, pod); err != nil {
		return err
	}
	s.bindings = append(s.bindings, placement{Pod: podID(pod), Node: node, From: pod.Spec.NodeName})
	if pod.Spec.NodeName != "" {
		s.evictions++
	}
	pod.Spec.NodeName = node
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning}
	s.store.add(pod)
	if s.store.Get(ctx, types.NamespacedName{Name: node}, &corev1.Node{}) != nil {
		return nil // a NodeClaim that is still coming has no Node to track the pod on
	}
	return s.cluster.UpdatePod(ctx, pod)
}

func (s *simulation) launch(ctx context.Context, claim *scheduling.NodeClaim) (string, error) {
	instanceType, offering := cheapestOffering(claim)
	if offering == nil && claim.Requirements.Get(v1.CapacityTypeLabelKey).Has(v1.CapacityTypeSpot) {
		// Consolidation pins a replacement to spot whether or not the cloud sells any.
		claim.Requirements[v1.CapacityTypeLabelKey] = labelsets.NewRequirement(
			v1.CapacityTypeLabelKey, corev1.NodeSelectorOpIn, v1.CapacityTypeOnDemand)
		instanceType, offering = cheapestOffering(claim)
	}
	if offering == nil {
		return "", fmt.Errorf("a claim of pool %s has no offering", claim.NodePoolName)
	}

	name := s.freeNodeName(claim.NodePoolName)
	nodeClaim := claim.ToNodeClaim()
	labels, open := launchLabels(claim, instanceType, offering)
	for key, value := range nodeClaim.Labels {
		if !v1.WellKnownLabels.Has(key) && s.poolLeavesOpen(ctx, claim.NodePoolName, key) {
			open[key] = value
		}
	}
	s.launched = append(s.launched, plannedNode{
		Name: name, NodePool: claim.NodePoolName, InstanceType: instanceType.Name, Zone: offering.Zone(),
		CapacityType: offering.CapacityType(), Price: offering.Price, ReservationID: labels[reservationLabel], Labels: open,
	})

	nodeClaim.Name, nodeClaim.CreationTimestamp = name, metav1.Now()
	nodeClaim.Labels = lo.Assign(nodeClaim.Labels, labels)
	nodeClaim.Status = v1.NodeClaimStatus{
		NodeName: name, ProviderID: "memory://" + name, Capacity: instanceType.Capacity, Allocatable: instanceType.Allocatable(),
	}
	for _, condition := range []string{
		v1.ConditionTypeLaunched, v1.ConditionTypeRegistered, v1.ConditionTypeInitialized, v1.ConditionTypeConsolidatable,
	} {
		nodeClaim.StatusConditions().SetTrue(condition)
	}
	node := readyNode(nodeClaim)
	s.store.add(nodeClaim)
	s.store.add(node)
	s.cluster.UpdateNodeClaim(nodeClaim)
	return name, s.cluster.UpdateNode(ctx, node)
}

func (s *simulation) freeNodeName(pool string) string {
	for number := len(s.launched) + 1; ; number++ {
		name := fmt.Sprintf("%s-%d", pool, number)
		taken := slices.ContainsFunc(s.launched, func(node plannedNode) bool { return node.Name == name }) ||
			slices.ContainsFunc(s.removed, func(r removal) bool { return r.Node == name }) ||
			s.store.Get(context.Background(), types.NamespacedName{Name: name}, &corev1.Node{}) == nil
		if !taken {
			return name
		}
	}
}

func (s *simulation) poolLeavesOpen(ctx context.Context, name, key string) bool {
	pool := &v1.NodePool{}
	lo.Must0(s.store.Get(ctx, types.NamespacedName{Name: name}, pool))
	return !lo.HasKey(pool.Spec.Template.Labels, key) &&
		labelsets.NewNodeSelectorRequirementsWithMinValues(pool.Spec.Template.Spec.Requirements...).Has(key)
}

func cheapestOffering(claim *scheduling.NodeClaim) (cheapestType *cloudprovider.InstanceType, cheapest *cloudprovider.Offering) {
	for _, instanceType := range claim.InstanceTypeOptions {
		for _, offering := range instanceType.Offerings.Available().Compatible(claim.Requirements) {
			if cheapest == nil || offering.Price < cheapest.Price {
				cheapestType, cheapest = instanceType, offering
			}
		}
	}
	return cheapestType, cheapest
}

// launchLabels gives the labels that the cloud puts on a node, and apart those among them that it had to choose.
func launchLabels(claim *scheduling.NodeClaim, instanceType *cloudprovider.InstanceType, offering *cloudprovider.Offering) (all, open map[string]string) {
	all, open = map[string]string{}, map[string]string{}
	offered := maps.Clone(instanceType.Requirements)
	maps.Copy(offered, offering.Requirements)
	for key, requirement := range offered {
		value, ok := lo.Find(sets.List(sets.New(requirement.Values()...)), claim.Requirements.Get(key).Has)
		if !ok {
			continue
		}
		all[key] = value
		if requirement.Len() > 1 {
			open[key] = value
		}
	}
	return all, open
}

func readyNode(claim *v1.NodeClaim) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name:              claim.Name,
			CreationTimestamp: claim.CreationTimestamp,
			Labels: lo.Assign(claim.Labels, map[string]string{
				corev1.LabelHostname:       claim.Name,
				v1.NodeRegisteredLabelKey:  "true",
				v1.NodeInitializedLabelKey: "true",
			}),
		},
		Spec: corev1.NodeSpec{ProviderID: claim.Status.ProviderID, Taints: claim.Spec.Taints},
		Status: corev1.NodeStatus{
			Capacity:    claim.Status.Capacity,
			Allocatable: claim.Status.Allocatable,
			Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
}
