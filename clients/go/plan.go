package podpack

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// SlotsAnnotation holds the pods that a node was planned for, as `podpack steer` reads them.
const SlotsAnnotation = "podpack.dev/slots"

// Plan says which nodes to launch and where each pod goes. Costs are dollars an hour.
type Plan struct {
	Summary Summary `json:"summary"`
	// Nodes are the new nodes.
	Nodes []Node `json:"nodes,omitempty"`
	// Placements come in an order in which every pod passes the scheduler's filters.
	Placements    []Placement     `json:"placements,omitempty"`
	Unschedulable []Unschedulable `json:"unschedulable,omitempty"`
	// Removals is nil outside a repack, and so is Waves unless the flag "unsteered" is set.
	Removals []Removal `json:"removals,omitzero"`
	Waves    []Wave    `json:"waves,omitzero"`
	// Scale lists the node groups whose size changes.
	Scale []Scale `json:"scale,omitempty"`
	// Warnings are what a person should know before acting on the plan.
	Warnings []Warning `json:"warnings,omitempty"`
}

// Warning says why a result may be wrong although its input was accepted.
type Warning struct {
	// Code is stable, such as "UnknownField". Later releases may add codes.
	Code    string `json:"code"`
	Message string `json:"message"`
}

// Summary holds a plan's totals.
type Summary struct {
	Pods     int `json:"pods"`
	Placed   int `json:"placed"`
	NewNodes int `json:"newNodes"`
	// HourlyCost is that of the new nodes.
	HourlyCost float64 `json:"hourlyCost"`
	// ReferenceHourlyCost is what the new nodes of Karpenter's greedy would cost.
	ReferenceHourlyCost *float64 `json:"referenceHourlyCost,omitempty"`
	// ReferencePlaced is how many pods that greedy places, which may be fewer than Placed.
	ReferencePlaced *int `json:"referencePlaced,omitempty"`
	// LowerBound is proven for the pods placed. Nil where none was computed.
	LowerBound *float64 `json:"lowerBound,omitempty"`
	// CurrentHourlyCost and ResultingHourlyCost are those of all priced nodes before and after a repack.
	CurrentHourlyCost   *float64 `json:"currentHourlyCost,omitempty"`
	ResultingHourlyCost *float64 `json:"resultingHourlyCost,omitempty"`
	// ResultingReferenceHourlyCost is their cost if Karpenter's greedy placed every movable pod afresh.
	ResultingReferenceHourlyCost *float64 `json:"resultingReferenceHourlyCost,omitempty"`
	// ResultingLowerBound is proven: no repack leaves them cheaper.
	ResultingLowerBound *float64 `json:"resultingLowerBound,omitempty"`
	// HourlyBill is what all nodes are billed after a solve with commitments. The bounds are then on the bill.
	HourlyBill *float64 `json:"hourlyBill,omitempty"`
	// CurrentHourlyBill and ResultingHourlyBill are the same before and after a repack.
	CurrentHourlyBill   *float64 `json:"currentHourlyBill,omitempty"`
	ResultingHourlyBill *float64 `json:"resultingHourlyBill,omitempty"`
	SolveSeconds        float64  `json:"solveSeconds"`
}

// Node is a node to launch.
type Node struct {
	// Name is its name within the plan.
	Name          string  `json:"name"`
	NodePool      string  `json:"nodePool"`
	InstanceType  string  `json:"instanceType"`
	Zone          string  `json:"zone"`
	CapacityType  string  `json:"capacityType"`
	Price         float64 `json:"price"`
	ReservationID string  `json:"reservationId,omitempty"`
	Subnet        string  `json:"subnet,omitempty"`
	// Labels are those that its type and pool leave open, as chosen.
	Labels map[string]string `json:"labels,omitempty"`
	// Alternatives are other types that are valid in its place, cheapest first.
	Alternatives []string `json:"alternatives,omitempty"`
}

// Placement binds one pod, given as "namespace/name", to a new or an existing node.
type Placement struct {
	Pod  string `json:"pod"`
	Node string `json:"node"`
	// From is the node that a repack moves it off.
	From string `json:"from,omitempty"`
	// Relaxed names the kind of each preference given up.
	Relaxed []string `json:"relaxed,omitempty"`
}

// Unschedulable is a pod that has no place.
type Unschedulable struct {
	Pod string `json:"pod"`
	// Reason is a code such as "NoInstanceTypeFits". Later releases may add codes.
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// Removal is a node that a repack removes.
type Removal struct {
	Node   string `json:"node"`
	Reason string `json:"reason"`
}

// Wave is one step of a repack: launch these nodes, then drain those.
type Wave struct {
	Launch []string `json:"launch,omitempty"`
	Drain  []string `json:"drain,omitempty"`
}

// Scale is a change in the size of a node group.
type Scale struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	From int    `json:"from"`
	To   int    `json:"to"`
}

// Claims is a plan with the objects that carry it out.
type Claims struct {
	Plan Plan `json:"plan"`
	// NodeClaims has one for each of Plan.Nodes, in the same order.
	NodeClaims []unstructured.Unstructured `json:"items"`
	// Slots has the new value of [SlotsAnnotation] for each existing node that the plan puts pods on.
	Slots map[string]string `json:"slots"`
}

// Verdict says whether a plan keeps every rule.
type Verdict struct {
	Valid      bool        `json:"valid"`
	Violations []Violation `json:"violations"`
	// Unplaced counts the pods that the plan gives no node.
	Unplaced           int     `json:"unplaced"`
	PreferencesGivenUp int     `json:"preferencesGivenUp"`
	HourlyCost         float64 `json:"hourlyCost"`
	// Warnings are about the input.
	Warnings []Warning `json:"warnings,omitempty"`
}

// Violation is one broken rule.
type Violation struct {
	Rule    string `json:"rule"`
	Message string `json:"message"`
}
