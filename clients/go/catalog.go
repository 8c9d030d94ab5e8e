package podpack

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// InstanceCatalog lists the instance types that pools can launch.
type InstanceCatalog struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              InstanceCatalogSpec `json:"spec"`
}

// InstanceCatalogSpec is the content of an [InstanceCatalog].
type InstanceCatalogSpec struct {
	// NodePools are the pools that it serves; empty for all.
	NodePools []string `json:"nodePools,omitempty"`
	// WellKnownLabels are keys that a pod may ask of a new node although its pool does not define them.
	WellKnownLabels []string       `json:"wellKnownLabels,omitempty"`
	InstanceTypes   []InstanceType `json:"instanceTypes"`
}

// InstanceType is one shape of node. Its allocatable is Capacity less Overhead, and its huge pages come off its
// memory too.
type InstanceType struct {
	Name string `json:"name"`
	// Labels are the values that a node of this type can have. An empty list means that it never has the key.
	Labels   map[string][]string `json:"labels,omitempty"`
	Capacity corev1.ResourceList `json:"capacity"`
	Overhead corev1.ResourceList `json:"overhead,omitempty"`
	// VolumeLimits are the attachable volumes by CSI driver.
	VolumeLimits map[string]int `json:"volumeLimits,omitempty"`
	Offerings    []Offering     `json:"offerings"`
}

// Offering is a way to buy an instance type.
type Offering struct {
	Zone         string `json:"zone"`
	CapacityType string `json:"capacityType"`
	// Price is in dollars an hour.
	Price float64 `json:"price"`
	// Available is true when nil.
	Available     *bool  `json:"available,omitempty"`
	ReservationID string `json:"reservationId,omitempty"`
	// ReservationCapacity is how many more nodes the reservation can launch.
	ReservationCapacity *int `json:"reservationCapacity,omitempty"`
	// Labels are further labels of its nodes.
	Labels map[string]string `json:"labels,omitempty"`
}
