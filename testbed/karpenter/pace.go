package main

import (
	"context"
	"os"
	"time"

	"github.com/awslabs/operatorpkg/controller"
	"github.com/awslabs/operatorpkg/reconciler"
	"github.com/awslabs/operatorpkg/singleton"
	"github.com/samber/lo"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/controllers/node/termination"
	"sigs.k8s.io/karpenter/pkg/controllers/node/termination/terminator"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"
)

// In the working folder. It grows by a byte for each pass of the disruption controller that finds nothing to do.
const idlePassesFile = "idle-passes"

// fastClock runs some times faster than the real one. It suits only controllers that compare it with their own stamps,
// not with the API server's.
type fastClock struct {
	clock.RealClock
	start time.Time
	speed time.Duration
}

func (c fastClock) Now() time.Time                         { return c.start.Add(time.Since(c.start) * c.speed) }
func (c fastClock) Since(then time.Time) time.Duration     { return c.Now().Sub(then) }
func (c fastClock) After(d time.Duration) <-chan time.Time { return time.After(d / c.speed) }

// hasten puts the disruption and termination controllers on the fast clock, which the cluster's state must be on too.
// That shortens the polling period, a command's validation, a node's nomination and the least time that a drain takes.
func hasten(
	all []controller.Controller, fast fastClock,
	api client.Client, cloud cloudprovider.CloudProvider, recorder events.Recorder, cluster *state.Cluster,
) {
	// This one bounds computing, which is no faster here.
	disruption.SingleNodeConsolidationTimeoutDuration *= fast.speed
	provisioner, commands := find[*provisioning.Provisioner](all), find[*disruption.Queue](all)
	drainer := terminator.NewTerminator(clock.RealClock{}, api, find[*terminator.Queue](all), recorder)
	for i, each := range all {
		switch each.(type) {
		case *disruption.Controller:
			all[i] = poller{disruption.NewController(fast, api, provisioner, cloud, recorder, cluster, commands, nil), fast}
		case *termination.Controller:
			all[i] = termination.NewController(fast, api, cloud, drainer, recorder)
		}
	}
}

func find[T any](all []controller.Controller) T {
	return lo.Must(lo.Find(all, func(each controller.Controller) bool { _, is := each.(T); return is })).(T)
}

// poller runs the disruption controller, whose polling period is a constant, by the fast clock.
type poller struct {
	*disruption.Controller
	fast fastClock
}

func (p poller) Register(_ context.Context, manager ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(manager).Named(p.Name()).WatchesRawSource(singleton.Source()).
		Complete(singleton.AsReconciler(p))
}

func (p poller) Reconcile(ctx context.Context) (reconciler.Result, error) {
	result, err := p.Controller.Reconcile(ctx)
	// It waits a second for its state to sync, and longer only when it has found nothing to do.
	if result.RequeueAfter > time.Second {
		result.RequeueAfter /= p.fast.speed
		file := lo.Must(os.OpenFile(idlePassesFile, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644))
		lo.Must(file.WriteString("."))
		lo.Must0(file.Close())
	}
	return result, err
}
