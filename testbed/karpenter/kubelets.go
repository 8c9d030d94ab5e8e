package main

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
)

const (
	// On a Namespace: how long after its creation a pod becomes Ready, such as 2s or 1h. The default is at once.
	startTimeAnnotation = "testbed.podpack.dev/start-time"
	// So that a node still starts while the workloads' pods do not.
	longestDaemonStart = 2 * time.Second
)

var (
	notReadyTaint = corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule}
	cordonTaint   = corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}
)

// kubelets does what the kubelets and the node lifecycle controller would do to pods and nodes.
type kubelets struct{ api client.Client }

func (k kubelets) register(manager ctrl.Manager) error {
	sideBySide := controller.Options{MaxConcurrentReconciles: 16}
	return errors.Join(
		ctrl.NewControllerManagedBy(manager).Named("kubelet").For(&corev1.Pod{}).WithOptions(sideBySide).
			Complete(reconcile.AsReconciler(k.api, podRunner(k))),
		ctrl.NewControllerManagedBy(manager).Named("node-lifecycle").For(&corev1.Node{}).WithOptions(sideBySide).
			Complete(reconcile.AsReconciler(k.api, nodeTainter(k))),
	)
}

type podRunner kubelets

// Reconcile makes a bound pod Running and Ready, and finishes a deleted one.
func (k podRunner) Reconcile(ctx context.Context, pod *corev1.Pod) (reconcile.Result, error) {
	var done reconcile.Result
	if pod.DeletionTimestamp != nil {
		err := k.api.Delete(ctx, pod, client.GracePeriodSeconds(0), client.Preconditions{UID: &pod.UID})
		return done, client.IgnoreNotFound(err)
	}
	if pod.Spec.NodeName == "" || pod.Status.Phase != corev1.PodPending {
		return done, nil
	}
	namespace := &corev1.Namespace{}
	if err := k.api.Get(ctx, client.ObjectKey{Name: pod.Namespace}, namespace); err != nil {
		return done, err
	}
	startTime, err := time.ParseDuration(namespace.Annotations[startTimeAnnotation])
	if podutils.IsOwnedByDaemonSet(pod) {
		startTime = min(startTime, longestDaemonStart)
	}
	if err == nil && time.Since(pod.CreationTimestamp.Time) < startTime {
		return reconcile.Result{RequeueAfter: 250 * time.Millisecond}, nil
	}
	pending, now := client.StrategicMergeFrom(pod.DeepCopy()), metav1.Now()
	pod.Status.Phase, pod.Status.StartTime = corev1.PodRunning, &now
	ready := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: now}
	pod.Status.Conditions = append(pod.Status.Conditions, ready)
	return done, client.IgnoreNotFound(k.api.Status().Patch(ctx, pod, pending))
}

type nodeTainter kubelets

// Reconcile taints a node while it is cordoned or not Ready. Karpenter reads a cordon only through its taint.
func (k nodeTainter) Reconcile(ctx context.Context, node *corev1.Node) (reconcile.Result, error) {
	before := node.DeepCopy()
	isReady := nodeutils.GetCondition(node, corev1.NodeReady).Status == corev1.ConditionTrue
	for taint, wanted := range map[corev1.Taint]bool{notReadyTaint: !isReady, cordonTaint: node.Spec.Unschedulable} {
		matches := func(other corev1.Taint) bool { return taint.MatchTaint(&other) }
		if !wanted {
			node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, matches)
		} else if !slices.ContainsFunc(node.Spec.Taints, matches) {
			node.Spec.Taints = append(node.Spec.Taints, taint)
		}
	}
	if slices.Equal(node.Spec.Taints, before.Spec.Taints) {
		return reconcile.Result{}, nil
	}
	patch := client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})
	return reconcile.Result{}, client.IgnoreNotFound(k.api.Patch(ctx, node, patch))
}
