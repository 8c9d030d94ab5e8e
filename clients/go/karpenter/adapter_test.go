package karpenter_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/cloudprovider/fake"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	podpack "podpack.dev/clients/go"
	"podpack.dev/clients/go/karpenter"
)

type labels = map[string]string

const zoneID = "example.com/zone-id"

func init() { v1.WellKnownLabels.Insert(zoneID) }

func input(types []*cloudprovider.InstanceType, pods ...*corev1.Pod) karpenter.Input {
	pool := &v1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "general", UID: "pool-uid"}}
	pool.Spec.Template.Spec.NodeClassRef = &v1.NodeClassReference{Group: "example.com", Kind: "NodeClass", Name: "default"}
	for i, pod := range pods {
		pod.Namespace, pod.Name = "default", fmt.Sprint("pod-", i)
	}
	return karpenter.Input{
		Pods:          pods,
		NodePools:     []*v1.NodePool{pool},
		InstanceTypes: map[string][]*cloudprovider.InstanceType{pool.Name: types},
	}
}

func pod(selector labels, requests corev1.ResourceList) *corev1.Pod {
	container := corev1.Container{Name: "main", Resources: corev1.ResourceRequirements{Requests: requests}}
	return &corev1.Pod{Spec: corev1.PodSpec{NodeSelector: selector, Containers: []corev1.Container{container}}}
}

func amount(name corev1.ResourceName, quantity string) corev1.ResourceList {
	return corev1.ResourceList{name: resource.MustParse(quantity)}
}

func offering(zone, capacityType string, price float64, more ...*scheduling.Requirement) cloudprovider.Offering {
	requirements := scheduling.NewLabelRequirements(labels{corev1.LabelTopologyZone: zone, v1.CapacityTypeLabelKey: capacityType})
	requirements.Add(more...)
	return cloudprovider.Offering{Requirements: requirements, Price: price, Available: true}
}

func in(key string, values ...string) *scheduling.Requirement {
	return scheduling.NewRequirement(key, corev1.NodeSelectorOpIn, values...)
}

// cheapest is the price at which Karpenter's own algebra would launch a node, or +Inf if it could not.
func cheapest(types []*cloudprovider.InstanceType, wanted scheduling.Requirements, requests corev1.ResourceList) float64 {
	price := math.Inf(1)
	for _, it := range types {
		if it.Requirements.Intersects(wanted) == nil && resources.Fits(requests, it.Allocatable()) {
			for _, offering := range it.Offerings.Available().Compatible(wanted) {
				price = min(price, offering.Price)
			}
		}
	}
	return price
}

func launchPrice(types []*cloudprovider.InstanceType, claim *v1.NodeClaim) float64 {
	wanted := scheduling.NewNodeSelectorRequirementsWithMinValues(claim.Spec.Requirements...)
	return cheapest(types, wanted, claim.Spec.Resources.Requests)
}

// probes are pods that ask for each label value of the types, and for just all of and just over a type's room.
func probes(types []*cloudprovider.InstanceType) []*corev1.Pod {
	pods := []*corev1.Pod{pod(labels{corev1.LabelTopologyZone: "nowhere"}, nil)}
	seen := map[[2]string]bool{}
	for i, it := range types {
		requirements := it.Requirements.Values()
		for _, offering := range it.Offerings {
			requirements = append(requirements, offering.Requirements.Values()...)
		}
		for _, requirement := range requirements {
			for _, value := range requirement.Values() {
				label := [2]string{requirement.Key, value}
				if !seen[label] && requirement.Key != corev1.LabelInstanceTypeStable {
					seen[label] = true
					pods = append(pods, pod(labels{requirement.Key: value}, nil))
				}
			}
		}
		if i%(len(types)/6+1) == 0 {
			named, all := labels{corev1.LabelInstanceTypeStable: it.Name}, it.Allocatable().DeepCopy()
			delete(all, corev1.ResourcePods)
			pods = append(pods, pod(named, all), pod(named, resources.Merge(all, amount(corev1.ResourceCPU, "1m"))),
				pod(named, resources.Merge(all, amount(corev1.ResourceMemory, "1"))))
		}
	}
	return pods
}

func TestRequirementsAndOfferingsSurviveTheTrip(t *testing.T) {
	client := startService(t)
	defaults, _ := fake.NewCloudProvider().GetInstanceTypes(t.Context(), nil)
	var assorted []*cloudprovider.InstanceType
	for chunk := range slices.Chunk(fake.InstanceTypesAssorted(), 11) {
		assorted = append(assorted, chunk[0])
	}
	soldOut := offering("a", "spot", 0.1, in(zoneID, "az1"))
	soldOut.Available = false
	for name, types := range map[string][]*cloudprovider.InstanceType{
		"default":  defaults,
		"growing":  fake.InstanceTypes(12),
		"assorted": assorted,
		"awkward": {
			fake.NewInstanceType("zonal", fake.WithOfferings(
				soldOut, offering("a", "on-demand", 0.5, in(zoneID, "az1")), offering("b", "spot", 0.2, in(zoneID, "az2")))),
			fake.NewInstanceType("huge-pages", fake.WithResources(amount("hugepages-2Mi", "1Gi")),
				fake.WithOfferings(offering("c", "spot", 0.3, in(zoneID, "az3")))),
		},
	} {
		t.Run(name, func(t *testing.T) {
			for _, probe := range probes(types) {
				asked := fmt.Sprint(probe.Spec.NodeSelector, resources.String(resources.RequestsForPods(probe)))
				result, err := karpenter.Solve(t.Context(), client, input(types, probe), podpack.Options{})
				if err != nil {
					t.Fatalf("%s: %v", asked, err)
				}
				want := cheapest(types, scheduling.NewPodRequirements(probe), resources.RequestsForPods(probe))
				if math.IsInf(want, 1) {
					if len(result.Plan.Unschedulable) != 1 || len(result.NodeClaims) != 0 {
						t.Errorf("%s fits nothing, but got %+v", asked, result.Plan)
					}
					continue
				}
				if len(result.NodeClaims) != 1 {
					t.Fatalf("%s: got %+v", asked, result.Plan)
				}
				claim := result.NodeClaims[0]
				if planned, launched := result.Plan.Summary.HourlyCost, launchPrice(types, claim); max(math.Abs(planned-want), math.Abs(launched-want)) > 1e-5 {
					t.Errorf("%s costs %v, but was planned at %v and launches at %v", asked, want, planned, launched)
				}
				pinned := scheduling.NewNodeSelectorRequirementsWithMinValues(claim.Spec.Requirements...)
				if err := pinned.Intersects(scheduling.NewPodRequirements(probe)); err != nil {
					t.Errorf("%s: its claim rules it out: %v", asked, err)
				}
			}
		})
	}
}

func TestAReservationIsUsedUpAndNamedOnItsClaims(t *testing.T) {
	reserved := offering("a", "reserved", 0, in(cloudprovider.ReservationIDLabel, "r-1"))
	reserved.ReservationCapacity = 2
	unreserved := scheduling.NewRequirement(cloudprovider.ReservationIDLabel, corev1.NodeSelectorOpDoesNotExist)
	types := []*cloudprovider.InstanceType{
		fake.NewInstanceType("only", fake.WithOfferings(reserved, offering("a", "on-demand", 1, unreserved))),
	}
	large := amount(corev1.ResourceCPU, "3")
	result, err := karpenter.Solve(t.Context(), startService(t),
		input(types, pod(nil, large), pod(nil, large), pod(nil, large)), podpack.Options{})
	if err != nil {
		t.Fatal(err)
	}
	var launches []string
	for _, claim := range result.NodeClaims {
		pinned := scheduling.NewNodeSelectorRequirementsWithMinValues(claim.Spec.Requirements...)
		launches = append(launches, fmt.Sprint(launchPrice(types, claim), pinned.Get(cloudprovider.ReservationIDLabel).Values()))
		if claim.Annotations[podpack.SlotsAnnotation] == "" || claim.OwnerReferences[0].UID != "pool-uid" {
			t.Errorf("got metadata %+v", claim.ObjectMeta)
		}
	}
	if slices.Sort(launches); !slices.Equal(launches, []string{"0 [r-1]", "0 [r-1]", "1 []"}) {
		t.Errorf("got %v", launches)
	}
}

func TestExistingNodesTakePodsAndPlansCanBeJudged(t *testing.T) {
	client := startService(t)
	large := amount(corev1.ResourceCPU, "3")
	cluster := input(fake.InstanceTypes(4), pod(nil, large), pod(nil, large))
	room := resources.Merge(large, amount(corev1.ResourcePods, "10"))
	cluster.Nodes = []*corev1.Node{{
		ObjectMeta: metav1.ObjectMeta{Name: "old"},
		Status:     corev1.NodeStatus{Capacity: room, Allocatable: room},
	}}
	result, err := karpenter.Solve(t.Context(), client, cluster, podpack.Options{Strategy: podpack.Fast})
	if err != nil || len(result.NodeClaims) != 1 || len(result.Slots) != 1 || result.Slots["old"] == "" {
		t.Fatalf("got %+v, %v", result, err)
	}

	request, _ := cluster.Request(podpack.Options{})
	if verdict, err := client.Validate(t.Context(), request, result.Plan); err != nil || !verdict.Valid {
		t.Errorf("got %+v, %v", verdict, err)
	}
	result.Plan.Placements[0].Node, result.Plan.Placements[1].Node = "old", "old"
	if verdict, err := client.Validate(t.Context(), request, result.Plan); err != nil || len(verdict.Violations) == 0 {
		t.Errorf("for an overfull node, got %+v, %v", verdict, err)
	}
	request.Strategy = "guess"
	if _, err := client.Solve(t.Context(), request); !apierrors.IsBadRequest(err) {
		t.Errorf("for an unknown strategy, got %v", err)
	}
}

func TestPoolsWithEqualTypesShareACatalog(t *testing.T) {
	cluster := input(fake.InstanceTypes(2))
	for name, types := range map[string]int{"same": 2, "other": 3} {
		cluster.NodePools = append(cluster.NodePools, &v1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: name}})
		cluster.InstanceTypes[name] = fake.InstanceTypes(types)
	}
	request, err := cluster.Request(podpack.Options{})
	if err != nil || len(request.Catalogs) != 2 || !slices.Equal(request.Catalogs[0].Spec.NodePools, []string{"general", "same"}) {
		t.Fatalf("got %+v, %v", request.Catalogs, err)
	}
	delete(cluster.InstanceTypes, "other")
	if _, err := cluster.Request(podpack.Options{}); err == nil || !strings.Contains(err.Error(), "NodePool other") {
		t.Errorf("for a pool without types, got %v", err)
	}
}

func TestAnOpenEndedRequirementIsRefusedByName(t *testing.T) {
	open := fake.NewInstanceType("open", fake.WithRequirements(scheduling.NewRequirement("rack", corev1.NodeSelectorOpExists)))
	_, err := karpenter.Catalog("test", []*cloudprovider.InstanceType{open})
	if err == nil || !strings.Contains(err.Error(), `open: its requirement "rack Exists"`) {
		t.Fatalf("got %v", err)
	}
}
