package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"
)

// cloud stands in for a provider and its kubelets: it turns each NodeClaim into a Node with no machine behind it.
type cloud struct {
	kube         client.Client
	bootTime     time.Duration
	soldOutZones []string
}

// instanceTypes is the stand-in's price list. Like a real one, it does not know what is sold out.
func instanceTypes() (types []*cloudprovider.InstanceType) {
	for _, cores := range []int64{4, 8, 16} {
		it := &cloudprovider.InstanceType{
			Name: fmt.Sprint("standard-", cores),
			Capacity: corev1.ResourceList{
				corev1.ResourceCPU:    *resource.NewQuantity(cores, resource.DecimalSI),
				corev1.ResourceMemory: *resource.NewQuantity(4*cores<<30, resource.BinarySI),
				corev1.ResourcePods:   resource.MustParse("110"),
			},
			Overhead: &cloudprovider.InstanceTypeOverhead{KubeReserved: corev1.ResourceList{
				corev1.ResourceCPU:    resource.MustParse("100m"),
				corev1.ResourceMemory: resource.MustParse("1Gi"),
			}},
		}
		it.Requirements = scheduling.NewLabelRequirements(map[string]string{
			corev1.LabelInstanceTypeStable: it.Name, corev1.LabelArchStable: "amd64", corev1.LabelOSStable: "linux",
		})
		for _, zone := range []string{"zone-a", "zone-b", "zone-c"} {
			it.Offerings = append(it.Offerings,
				offering(zone, v1.CapacityTypeSpot, 0.02*float64(cores)),
				offering(zone, v1.CapacityTypeOnDemand, 0.05*float64(cores)))
		}
		types = append(types, it)
	}
	return types
}

func offering(zone, capacityType string, price float64) *cloudprovider.Offering {
	labels := map[string]string{corev1.LabelTopologyZone: zone, v1.CapacityTypeLabelKey: capacityType}
	return &cloudprovider.Offering{Requirements: scheduling.NewLabelRequirements(labels), Price: price, Available: true}
}

func (c *cloud) register(manager ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(manager).Named("cloud").For(&v1.NodeClaim{}).
		Complete(reconcile.AsReconciler(c.kube, c))
}

func (c *cloud) Reconcile(ctx context.Context, claim *v1.NodeClaim) (ctrl.Result, error) {
	if claim.DeletionTimestamp != nil || claim.Status.NodeName != "" || foundNoCapacity(claim) {
		return ctrl.Result{}, nil
	}
	if claim.Status.ProviderID == "" {
		return ctrl.Result{}, c.launch(ctx, claim)
	}
	if remaining := c.bootTime - time.Since(claim.CreationTimestamp.Time); remaining > 0 {
		return ctrl.Result{RequeueAfter: remaining}, nil
	}
	return ctrl.Result{}, c.boot(ctx, claim)
}

// launch buys the cheapest offering that the claim allows and that is in stock.
func (c *cloud) launch(ctx context.Context, claim *v1.NodeClaim) error {
	allowed := scheduling.NewNodeSelectorRequirementsWithMinValues(claim.Spec.Requirements...)
	var (
		chosen *cloudprovider.InstanceType
		bought *cloudprovider.Offering
	)
	for _, it := range instanceTypes() {
		for _, offering := range it.Offerings.Compatible(allowed) {
			soldOut := offering.CapacityType() == v1.CapacityTypeSpot && slices.Contains(c.soldOutZones, offering.Zone())
			if !soldOut && it.Requirements.Intersects(allowed) == nil && (bought == nil || offering.Price < bought.Price) {
				chosen, bought = it, offering
			}
		}
	}
	patch := client.MergeFrom(claim.DeepCopy())
	if bought == nil {
		claim.StatusConditions().SetFalse(v1.ConditionTypeLaunched, reasonSoldOut, "every allowed offering is sold out")
		return c.kube.Status().Patch(ctx, claim, patch)
	}
	for _, requirement := range append(chosen.Requirements.Values(), bought.Requirements.Values()...) {
		metav1.SetMetaDataLabel(&claim.ObjectMeta, requirement.Key, requirement.Any())
	}
	if err := c.kube.Patch(ctx, claim, patch); err != nil {
		return err
	}
	patch = client.MergeFrom(claim.DeepCopy())
	claim.Status.ProviderID = "stand-in://" + claim.Name
	claim.Status.Capacity, claim.Status.Allocatable = chosen.Capacity, chosen.Allocatable()
	claim.StatusConditions().SetTrue(v1.ConditionTypeLaunched)
	return c.kube.Status().Patch(ctx, claim, patch)
}

func (c *cloud) boot(ctx context.Context, claim *v1.NodeClaim) error {
	name := "node-" + claim.Name
	labels := map[string]string{corev1.LabelHostname: name, v1.NodeRegisteredLabelKey: "true", v1.NodeInitializedLabelKey: "true"}
	maps.Copy(labels, claim.Labels)
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
		Spec:       corev1.NodeSpec{ProviderID: claim.Status.ProviderID, Taints: claim.Spec.Taints},
		Status: corev1.NodeStatus{
			Capacity:    claim.Status.Capacity,
			Allocatable: claim.Status.Allocatable,
			Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
	if err := c.kube.Create(ctx, node); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	patch := client.MergeFrom(claim.DeepCopy())
	claim.Status.NodeName = name
	claim.StatusConditions().SetTrue(v1.ConditionTypeRegistered)
	claim.StatusConditions().SetTrue(v1.ConditionTypeInitialized)
	return c.kube.Status().Patch(ctx, claim, patch)
}
