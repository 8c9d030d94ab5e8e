package main

import (
	"context"
	"maps"
	"slices"

	"github.com/awslabs/operatorpkg/object"
	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/test/v1alpha1"
)

const reservationLabel = "karpenter.k8s.aws/capacity-reservation-id"

// catalog is a podpack.dev/v1 InstanceCatalog.
type catalog struct {
	Spec struct {
		NodePools       []string
		WellKnownLabels []string
		InstanceTypes   []catalogType
	}
}

type catalogType struct {
	Name      string
	Labels    map[string][]string
	Capacity  corev1.ResourceList
	Overhead  corev1.ResourceList
	Offerings []catalogOffering
}

type catalogOffering struct {
	Zone                string
	CapacityType        string
	Price               float64
	Available           *bool
	ReservationID       string
	ReservationCapacity int
	Labels              map[string]string
}

// provider is a cloud that only lists its instance types, which is all that scheduling asks of one.
type provider struct {
	cloudprovider.CloudProvider
	typesByPool map[string][]*cloudprovider.InstanceType
}

func newProvider(catalogs []catalog, pools []*v1.NodePool) *provider {
	cloudprovider.ReservationIDLabel = reservationLabel
	p := &provider{typesByPool: map[string][]*cloudprovider.InstanceType{}}
	for _, c := range catalogs {
		types := c.instanceTypes()
		for _, pool := range pools {
			if len(c.Spec.NodePools) == 0 || slices.Contains(c.Spec.NodePools, pool.Name) {
				p.typesByPool[pool.Name] = append(p.typesByPool[pool.Name], types...)
			}
		}
	}
	return p
}

func (p *provider) GetInstanceTypes(_ context.Context, pool *v1.NodePool) ([]*cloudprovider.InstanceType, error) {
	return slices.Clone(p.typesByPool[pool.Name]), nil
}

func (p *provider) GetSupportedNodeClasses() []status.Object {
	return []status.Object{&v1alpha1.TestNodeClass{}}
}

// price is that of the offering that a node with these labels runs on.
func (p *provider) price(labels map[string]string) float64 {
	for _, instanceType := range p.typesByPool[labels[v1.NodePoolLabelKey]] {
		if instanceType.Name == labels[corev1.LabelInstanceTypeStable] {
			price, _ := instanceType.OfferingPrice(labels[corev1.LabelTopologyZone], labels[v1.CapacityTypeLabelKey])
			return price
		}
	}
	return 0
}

// nodeClass stands in for every class in the input: Karpenter skips the pools of a class that its cloud does not know.
func nodeClass() *v1.NodeClassReference {
	kind := object.GVK(&v1alpha1.TestNodeClass{})
	return &v1.NodeClassReference{Group: kind.Group, Kind: kind.Kind, Name: "default"}
}

func (c *catalog) instanceTypes() []*cloudprovider.InstanceType {
	typeKeys, offeringKeys := sets.New[string](), sets.New[string]()
	for _, t := range c.Spec.InstanceTypes {
		typeKeys.Insert(slices.Collect(maps.Keys(t.Labels))...)
		for _, o := range t.Offerings {
			offeringKeys.Insert(slices.Collect(maps.Keys(o.nodeLabels()))...)
		}
	}
	v1.WellKnownLabels.Insert(c.Spec.WellKnownLabels...).Insert(typeKeys.Union(offeringKeys).UnsortedList()...)
	return lo.Map(c.Spec.InstanceTypes, func(t catalogType, _ int) *cloudprovider.InstanceType {
		return t.instanceType(typeKeys, offeringKeys)
	})
}

func (t *catalogType) instanceType(typeKeys, offeringKeys sets.Set[string]) *cloudprovider.InstanceType {
	values := lo.Assign(t.Labels, map[string][]string{corev1.LabelInstanceTypeStable: {t.Name}})
	var offerings cloudprovider.Offerings
	for _, o := range t.Offerings {
		own := map[string][]string{}
		for key, value := range o.nodeLabels() {
			own[key] = []string{value}
			values[key] = append(values[key], value)
		}
		offerings = append(offerings, &cloudprovider.Offering{
			Requirements:        requirements(own, offeringKeys),
			Price:               o.Price,
			Available:           lo.FromPtrOr(o.Available, true),
			ReservationCapacity: o.ReservationCapacity,
		})
	}
	instanceType := &cloudprovider.InstanceType{
		Name:         t.Name,
		Requirements: requirements(values, typeKeys),
		Offerings:    offerings,
		Capacity:     t.Capacity,
		Overhead:     &cloudprovider.InstanceTypeOverhead{KubeReserved: t.Overhead},
	}
	// A running Karpenter has this cached, so it is kept out of the time.
	instanceType.Allocatable()
	return instanceType
}

func (o *catalogOffering) nodeLabels() map[string]string {
	labels := lo.Assign(o.Labels, map[string]string{
		corev1.LabelTopologyZone: o.Zone,
		v1.CapacityTypeLabelKey:  o.CapacityType,
	})
	if o.ReservationID != "" {
		labels[reservationLabel] = o.ReservationID
	}
	return labels
}

// requirements allows the given values, and forbids those of the keys that have none.
func requirements(values map[string][]string, keys sets.Set[string]) scheduling.Requirements {
	result := scheduling.NewRequirements()
	for key := range keys.Union(sets.KeySet(values)) {
		operator := lo.Ternary(len(values[key]) > 0, corev1.NodeSelectorOpIn, corev1.NodeSelectorOpDoesNotExist)
		result.Add(scheduling.NewRequirement(key, operator, values[key]...))
	}
	return result
}
