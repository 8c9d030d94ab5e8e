package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/karpenter/pkg/operator/options"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
)

// simulation is a cluster in memory with Karpenter's controllers on it, and the record of what they have done.
type simulation struct {
	store       *store
	provider    *provider
	cluster     *state.Cluster
	provisioner *provisioning.Provisioner

	// The time spent in Karpenter's code.
	elapsed       time.Duration
	initialCost   float64
	launched      []plannedNode
	removed       []removal
	bindings      []placement
	unschedulable []unschedulable
	evictions     int
}

type discardEvents struct{}

func (discardEvents) Publish(...events.Event) {}

// withSettings gives Karpenter its default settings.
func withSettings(ctx context.Context) context.Context {
	return options.ToContext(ctx, &options.Options{
		PreferencePolicy:  options.PreferencePolicyRespect,
		MinValuesPolicy:   options.MinValuesPolicyStrict,
		IgnoreDRARequests: true,
		FeatureGates:      options.FeatureGates{ReservedCapacity: true},
	})
}

func newSimulation(ctx context.Context, in *input) (*simulation, error) {
	s := &simulation{store: newStore(in.objects)}
	s.provider = newProvider(in.catalogs, stored[*v1.NodePool](s.store))
	s.cluster = state.NewCluster(clock.RealClock{}, s.store, s.provider)
	s.provisioner = provisioning.NewProvisioner(s.store, discardEvents{}, s.provider, s.cluster, clock.RealClock{}, nil, nil)
	s.initialCost = s.clusterCost()

	var errs []error
	for _, claim := range stored[*v1.NodeClaim](s.store) {
		s.cluster.UpdateNodeClaim(claim)
	}
	for _, node := range stored[*corev1.Node](s.store) {
		errs = append(errs, s.cluster.UpdateNode(ctx, node))
	}
	for _, node := range stored[*corev1.Node](s.store) {
		for _, pod := range s.store.podsByNode[node.Name] {
			errs = append(errs, s.cluster.UpdatePod(ctx, pod))
		}
	}
	for _, daemonSet := range stored[*appsv1.DaemonSet](s.store) {
		errs = append(errs, s.cluster.UpdateDaemonSet(ctx, daemonSet))
	}
	return s, errors.Join(errs...)
}

// timed adds the time of a call into Karpenter, less that of our stand-in for the API server.
func (s *simulation) timed(call func() error) error {
	start, reads := time.Now(), s.store.readNanoseconds.Load()
	err := call()
	s.elapsed += time.Since(start) - time.Duration(s.store.readNanoseconds.Load()-reads)
	return err
}

// provision is one pass of Karpenter's provisioner, without its one-minute deadline.
func (s *simulation) provision(ctx context.Context, threads int) error {
	nodes := s.cluster.DeepCopyNodes()
	pods, err := nodes.Deleting().CurrentlyReschedulablePods(ctx, s.store, clock.RealClock{}, discardEvents{})
	if err != nil {
		return err
	}
	for _, pod := range s.store.podsByNode[""] {
		if !podutils.IsProvisionable(pod) {
			continue
		}
		if err := s.provisioner.Validate(ctx, pod); err != nil {
			s.unschedulable = append(s.unschedulable, unschedulable{podID(pod), "InvalidPod", err.Error()})
		} else {
			pods = append(pods, pod)
		}
	}
	if len(pods) == 0 {
		return nil
	}

	// The garbage of reading is ours, so it is collected off Karpenter's clock.
	runtime.GC()
	var results scheduling.Results
	solve := func() error {
		scheduler, err := s.provisioner.NewScheduler(ctx, pods, nodes.Active(), sets.New[types.UID](),
			scheduling.DisableReservedCapacityFallback,
			scheduling.MinValuesPolicy(options.MinValuesPolicyStrict),
			scheduling.NumConcurrentReconciles(cmp.Or(threads, runtime.GOMAXPROCS(0))))
		if err == nil {
			results, err = scheduler.Solve(ctx, slices.Clone(pods))
		}
		return err
	}
	if err := s.timed(func() error { return untilDeadline(ctx, solve) }); err != nil {
		return fmt.Errorf("scheduling: %w", err)
	}
	results = results.TruncateInstanceTypes(ctx, scheduling.MaxInstanceTypes)
	for pod, err := range results.PodErrors {
		s.unschedulable = append(s.unschedulable, unschedulable{podID(pod), "Unknown", err.Error()})
	}
	return s.apply(ctx, results)
}

// untilDeadline abandons a call that is still running then: building the scheduler never looks at its context.
func untilDeadline(ctx context.Context, call func() error) error {
	done := make(chan error, 1)
	go func() { done <- call() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *simulation) clusterCost() (cost float64) {
	for _, node := range stored[*corev1.Node](s.store) {
		cost += s.provider.price(node.Labels)
	}
	return cost
}
