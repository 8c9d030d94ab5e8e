package main

import (
	"context"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	podpack "podpack.dev/clients/go"
	"podpack.dev/clients/go/karpenter"
)

// recheck is how soon to look again with no event, since earmarks and sold-out marks lapse with time alone.
const recheck = 10 * time.Second

// provisioner turns unschedulable pods into NodeClaims. All that it knows is in the cluster, so it can be
// restarted at any moment.
type provisioner struct {
	kube          client.Client
	uncached      client.Reader
	solver        *podpack.Client
	options       podpack.Options
	instanceTypes func() []*cloudprovider.InstanceType
	patience      time.Duration
}

// register makes every change ask for the same one reconciliation, after a delay, so that pods are planned together.
func (p *provisioner) register(manager ctrl.Manager, batch time.Duration) error {
	type queue = workqueue.TypedRateLimitingInterface[ctrl.Request]
	later := handler.Funcs{
		CreateFunc: func(_ context.Context, _ event.CreateEvent, q queue) { q.AddAfter(ctrl.Request{}, batch) },
		UpdateFunc: func(_ context.Context, _ event.UpdateEvent, q queue) { q.AddAfter(ctrl.Request{}, batch) },
		DeleteFunc: func(_ context.Context, _ event.DeleteEvent, q queue) { q.AddAfter(ctrl.Request{}, batch) },
	}
	return ctrl.NewControllerManagedBy(manager).Named("provisioner").
		Watches(&corev1.Pod{}, later).Watches(&v1.NodeClaim{}, later).Watches(&v1.NodePool{}, later).
		Complete(p)
}

func (p *provisioner) Reconcile(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
	if err := p.provision(ctx); err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: recheck}, nil
}

func (p *provisioner) provision(ctx context.Context) error {
	log := ctrl.LoggerFrom(ctx)
	input, err := p.read(ctx)
	if err != nil {
		return err
	}
	if err := p.avoidFailedLaunches(ctx, &input); err != nil {
		return err
	}
	if earmarked := assumeEarmarked(&input, time.Now()); earmarked > 0 {
		log.Info("pods are waiting for their planned nodes", "pods", earmarked)
	}
	// Pods that the scheduler has not given up on may yet fit somewhere.
	input.Pods = slices.DeleteFunc(input.Pods, func(pod *corev1.Pod) bool { return isPending(pod) && !isUnschedulable(pod) })
	if len(input.NodePools) == 0 || !slices.ContainsFunc(input.Pods, isPending) {
		return nil
	}

	result, err := karpenter.Solve(ctx, p.solver, input, p.options)
	if err != nil {
		return err
	}
	if err := p.carryOut(ctx, input, result); err != nil {
		return err
	}
	summary := result.Plan.Summary
	log.Info("planned", "pods", summary.Pods, "placed", summary.Placed, "nodes", summary.NewNodes, "hourlyCost", summary.HourlyCost)
	if unplaced := result.Plan.Unschedulable; len(unplaced) > 0 {
		log.Info("some pods have no place", "pods", len(unplaced), "first", unplaced[0].Pod, "why", unplaced[0].Message)
	}
	return nil
}

func (p *provisioner) read(ctx context.Context) (karpenter.Input, error) {
	var (
		input   karpenter.Input
		claims  v1.NodeClaimList
		pools   v1.NodePoolList
		pods    corev1.PodList
		nodes   corev1.NodeList
		daemons appsv1.DaemonSetList
	)
	// The cache may not have the claims that the last pass created, and their pods would get nodes again.
	if err := p.uncached.List(ctx, &claims); err != nil {
		return input, err
	}
	others := []client.ObjectList{&corev1.NamespaceList{}, &corev1.PersistentVolumeList{},
		&corev1.PersistentVolumeClaimList{}, &storagev1.StorageClassList{}, &storagev1.CSINodeList{}}
	for _, list := range append([]client.ObjectList{&pools, &pods, &nodes, &daemons}, others...) {
		if err := p.kube.List(ctx, list); err != nil {
			return input, err
		}
	}
	input = karpenter.Input{
		Pods:          slices.DeleteFunc(pointers(pods.Items), isFinished),
		NodePools:     pointers(pools.Items),
		Nodes:         pointers(nodes.Items),
		NodeClaims:    pointers(claims.Items),
		DaemonSets:    pointers(daemons.Items),
		InstanceTypes: map[string][]*cloudprovider.InstanceType{},
	}
	for _, list := range others {
		input.Others = append(input.Others, list)
	}
	for _, pool := range input.NodePools {
		input.InstanceTypes[pool.Name] = p.instanceTypes()
	}
	return input, nil
}

// carryOut writes each claim together with its earmarks, so that a plan cut short leaves only whole nodes.
func (p *provisioner) carryOut(ctx context.Context, input karpenter.Input, result *karpenter.Result) error {
	planned := podsByNode(input.Pods, result.Plan)
	until := time.Now().Add(p.patience)
	names := nodeNames(input)
	for _, claim := range input.NodeClaims {
		node := names[claim.Name]
		if slots, changed := result.Slots[node]; changed {
			patch := client.MergeFrom(claim.DeepCopy())
			metav1.SetMetaDataAnnotation(&claim.ObjectMeta, podpack.SlotsAnnotation, slots)
			earmark(claim, planned[node], until)
			if err := p.kube.Patch(ctx, claim, patch); err != nil {
				return err
			}
		}
	}
	for i, claim := range result.NodeClaims {
		node := result.Plan.Nodes[i]
		claim.Name, claim.GenerateName = "", node.NodePool+"-"
		earmark(claim, planned[node.Name], until)
		if err := p.kube.Create(ctx, claim); err != nil {
			return err
		}
	}
	return nil
}

// podsByNode is what each node holds once the plan is carried out.
func podsByNode(pods []*corev1.Pod, plan *podpack.Plan) map[string][]*corev1.Pod {
	placed := map[string]string{}
	for _, placement := range plan.Placements {
		placed[placement.Pod] = placement.Node
	}
	byNode := map[string][]*corev1.Pod{}
	for _, pod := range pods {
		node, ok := placed[client.ObjectKeyFromObject(pod).String()]
		if !ok {
			node = pod.Spec.NodeName
		}
		byNode[node] = append(byNode[node], pod)
	}
	return byNode
}

func isPending(pod *corev1.Pod) bool {
	return pod.Spec.NodeName == ""
}

func isFinished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func isUnschedulable(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(condition corev1.PodCondition) bool {
		return condition.Type == corev1.PodScheduled && condition.Reason == corev1.PodReasonUnschedulable
	})
}

func pointers[T any](items []T) []*T {
	all := make([]*T, len(items))
	for i := range items {
		all[i] = &items[i]
	}
	return all
}
