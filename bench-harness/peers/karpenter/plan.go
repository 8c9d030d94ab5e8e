package main

import (
	"cmp"
	"slices"

	"github.com/samber/lo"
)

// plan is a podpack.dev/v1 Plan.
type plan struct {
	APIVersion    string          `json:"apiVersion"`
	Kind          string          `json:"kind"`
	Summary       summary         `json:"summary"`
	Nodes         []plannedNode   `json:"nodes"`
	Placements    []placement     `json:"placements"`
	Unschedulable []unschedulable `json:"unschedulable"`
	Removals      []removal       `json:"removals,omitzero"`
}

type summary struct {
	Pods         int     `json:"pods"`
	Placed       int     `json:"placed"`
	NewNodes     int     `json:"newNodes"`
	HourlyCost   float64 `json:"hourlyCost"`
	SolveSeconds float64 `json:"solveSeconds"`
	// The time limit came first: a solve then has no placements, and a repack is short of its fixed point.
	Stopped bool `json:"stopped,omitempty"`
	*repackSummary
}

type repackSummary struct {
	CurrentHourlyCost   float64 `json:"currentHourlyCost"`
	ResultingHourlyCost float64 `json:"resultingHourlyCost"`
	// Every eviction on the way; a pod may be moved several times, though the plan lists it once.
	Moves int `json:"moves"`
}

type plannedNode struct {
	Name          string            `json:"name"`
	NodePool      string            `json:"nodePool"`
	InstanceType  string            `json:"instanceType"`
	Zone          string            `json:"zone"`
	CapacityType  string            `json:"capacityType"`
	Price         float64           `json:"price"`
	ReservationID string            `json:"reservationId,omitempty"`
	Labels        map[string]string `json:"labels"`
}

type placement struct {
	Pod  string `json:"pod"`
	Node string `json:"node"`
	From string `json:"from,omitempty"`
}

type unschedulable struct {
	Pod     string `json:"pod"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

type removal struct {
	Node   string `json:"node"`
	Reason string `json:"reason"`
}

func (s *simulation) plan() *plan {
	p := s.netChange()
	for i := range p.Placements {
		// Outside a repack, a pod of a deleting node is simply pending.
		p.Placements[i].From = ""
	}
	return p
}

func (s *simulation) stoppedPlan() *plan {
	p := s.netChange()
	p.Summary.Stopped = true
	return p
}

func (s *simulation) repackPlan(converged bool) *plan {
	p := s.netChange()
	launched := lo.Keyify(lo.Map(s.launched, func(node plannedNode, _ int) string { return node.Name }))
	p.Removals = lo.Reject(s.removed, func(r removal, _ int) bool { return lo.HasKey(launched, r.Node) })
	p.Summary.repackSummary = &repackSummary{s.initialCost, s.clusterCost(), s.evictions}
	p.Summary.Stopped = !converged
	return p
}

// netChange leaves out the nodes that came and went, and takes each pod straight to where it ended.
func (s *simulation) netChange() *plan {
	p := &plan{APIVersion: "podpack.dev/v1", Kind: "Plan", Placements: []placement{}}
	removed := lo.KeyBy(s.removed, func(r removal) string { return r.Node })
	p.Nodes = lo.Reject(s.launched, func(node plannedNode, _ int) bool { return lo.HasKey(removed, node.Name) })

	origin := map[string]string{}
	for _, b := range s.bindings {
		if !lo.HasKey(origin, b.Pod) {
			origin[b.Pod] = b.From
		}
		if !lo.HasKey(removed, b.Node) {
			p.Placements = append(p.Placements, placement{Pod: b.Pod, Node: b.Node, From: origin[b.Pod]})
		}
	}
	p.Unschedulable = lo.Reject(s.unschedulable, func(u unschedulable, _ int) bool { return lo.HasKey(origin, u.Pod) })
	slices.SortFunc(p.Unschedulable, func(a, b unschedulable) int { return cmp.Compare(a.Pod, b.Pod) })

	p.Summary = summary{
		Pods:         len(p.Placements) + len(p.Unschedulable),
		Placed:       len(p.Placements),
		NewNodes:     len(p.Nodes),
		HourlyCost:   lo.SumBy(p.Nodes, func(node plannedNode) float64 { return node.Price }),
		SolveSeconds: s.elapsed.Seconds(),
	}
	return p
}
