package karpenter

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	podpack "podpack.dev/clients/go"
)

// Catalog converts a provider's instance types. Saved as JSON, it also serves `podpack serve --catalog`.
//
// A catalog lists label values, so a type with an open-ended requirement (Exists, NotIn or a bound) is an error.
func Catalog(name string, types []*cloudprovider.InstanceType) (podpack.InstanceCatalog, error) {
	catalog := podpack.InstanceCatalog{
		TypeMeta:   metav1.TypeMeta{APIVersion: "podpack.dev/v1", Kind: "InstanceCatalog"},
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: podpack.InstanceCatalogSpec{
			WellKnownLabels: sets.List(v1.WellKnownLabels),
			InstanceTypes:   make([]podpack.InstanceType, len(types)),
		},
	}
	for i, it := range types {
		var err error
		if catalog.Spec.InstanceTypes[i], err = instanceType(it); err != nil {
			return podpack.InstanceCatalog{}, fmt.Errorf("instance type %s: %w", it.Name, err)
		}
	}
	return catalog, nil
}

func instanceType(it *cloudprovider.InstanceType) (podpack.InstanceType, error) {
	converted := podpack.InstanceType{
		Name:      it.Name,
		Labels:    map[string][]string{},
		Capacity:  it.Capacity,
		Overhead:  overhead(it),
		Offerings: []podpack.Offering{},
	}
	// Karpenter repeats its offerings' keys on the type, with the values of all of them.
	offeringKeys := sets.New(corev1.LabelTopologyZone, v1.CapacityTypeLabelKey)
	for _, offering := range it.Offerings {
		offeringKeys = offeringKeys.Union(offering.Requirements.Keys())
	}
	for key, requirement := range it.Requirements {
		if key == corev1.LabelInstanceTypeStable || offeringKeys.Has(key) {
			continue
		}
		var err error
		if converted.Labels[key], err = values(requirement); err != nil {
			return converted, err
		}
	}
	for _, offering := range it.Offerings {
		variants, err := offeringLabels(it, offering, sets.List(offeringKeys))
		if err != nil {
			return converted, err
		}
		for _, labels := range variants {
			converted.Offerings = append(converted.Offerings, convertOffering(it, offering, labels))
		}
	}
	return converted, nil
}

// overhead leaves the least allocatable of any available offering, since a catalog has one for each type.
func overhead(it *cloudprovider.InstanceType) corev1.ResourceList {
	allocatable := it.Allocatable()
	for _, group := range it.AllocatableOfferingsList() {
		allocatable = resources.MinResources(allocatable, group.Allocatable)
	}
	overhead := resources.Subtract(it.Capacity, allocatable)
	// podpack takes huge pages off the memory itself, as Karpenter has already done here.
	for name, amount := range it.Capacity {
		if strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix) {
			resources.SubtractFrom(overhead, corev1.ResourceList{corev1.ResourceMemory: amount})
		}
	}
	for name, amount := range overhead {
		if amount.Sign() <= 0 {
			delete(overhead, name)
		}
	}
	return overhead
}

// offeringLabels lists every way in which a node of the offering can be labelled on these keys: usually one.
func offeringLabels(it *cloudprovider.InstanceType, offering *cloudprovider.Offering, keys []string) ([]map[string]string, error) {
	variants := []map[string]string{{}}
	for _, key := range keys {
		requirement, stated := offering.Requirements[key]
		if !stated {
			requirement, stated = it.Requirements[key]
		}
		var choices []string
		if stated {
			var err error
			if choices, err = values(requirement); err != nil {
				return nil, err
			}
		}
		if len(choices) == 0 {
			if key == corev1.LabelTopologyZone || key == v1.CapacityTypeLabelKey {
				return nil, fmt.Errorf("an offering has no %s", key)
			}
			continue
		}
		var extended []map[string]string
		for _, labels := range variants {
			for _, value := range choices {
				labels = maps.Clone(labels)
				labels[key] = value
				extended = append(extended, labels)
			}
		}
		variants = extended
	}
	return variants, nil
}

func convertOffering(it *cloudprovider.InstanceType, offering *cloudprovider.Offering, labels map[string]string) podpack.Offering {
	converted := podpack.Offering{
		Zone:         labels[corev1.LabelTopologyZone],
		CapacityType: labels[v1.CapacityTypeLabelKey],
		Price:        offering.Price,
		Labels:       labels,
	}
	// An offering outside its type's own requirements cannot be launched, but still prices a node that runs on it.
	if !offering.Available || it.Requirements.Intersects(scheduling.NewLabelRequirements(labels)) != nil {
		converted.Available = new(false)
	}
	if converted.CapacityType == v1.CapacityTypeReserved {
		converted.ReservationID = labels[cloudprovider.ReservationIDLabel]
		converted.ReservationCapacity = new(offering.ReservationCapacity)
	}
	delete(labels, corev1.LabelTopologyZone)
	delete(labels, v1.CapacityTypeLabelKey)
	return converted
}

// values is empty, and not nil, for a key that nodes never have.
func values(requirement *scheduling.Requirement) ([]string, error) {
	if operator := requirement.Operator(); operator == corev1.NodeSelectorOpExists || operator == corev1.NodeSelectorOpNotIn {
		return nil, fmt.Errorf("its requirement %q does not list its values", requirement)
	}
	listed := append([]string{}, requirement.Values()...)
	slices.Sort(listed)
	return listed, nil
}
