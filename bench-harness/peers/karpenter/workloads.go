package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
)

// workload is the part that Deployments, StatefulSets and ReplicaSets share.
type workload struct {
	Kind     string
	Metadata metav1.ObjectMeta
	Spec     struct {
		Replicas             *int
		Selector             *metav1.LabelSelector
		Template             corev1.PodTemplateSpec
		VolumeClaimTemplates []json.RawMessage
	}
}

// expandWorkloads adds a pending pod for each replica that the input does not hold, named as podpack names it.
func (in *input) expandWorkloads() error {
	live := map[string][]*corev1.Pod{}
	names := sets.New[string]()
	for _, object := range in.objects {
		if pod, ok := object.(*corev1.Pod); ok {
			names.Insert(podID(pod))
			if podutils.IsActive(pod) {
				live[pod.Namespace] = append(live[pod.Namespace], pod)
			}
		}
	}
	for _, w := range in.workloads {
		namespace := cmp.Or(w.Metadata.Namespace, metav1.NamespaceDefault)
		missing, err := w.missingReplicas(live[namespace])
		if err != nil {
			return fmt.Errorf("%s %s/%s: %w", w.Kind, namespace, w.Metadata.Name, err)
		}
		for ordinal := 0; missing > 0; ordinal++ {
			template := w.Spec.Template.DeepCopy()
			pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
			pod.Namespace, pod.Name = namespace, fmt.Sprintf("%s-%d", w.Metadata.Name, ordinal)
			if !names.Has(podID(pod)) {
				names.Insert(podID(pod))
				in.admit(pod)
				missing--
			}
		}
	}
	return nil
}

func (w *workload) missingReplicas(live []*corev1.Pod) (int, error) {
	isBatch := w.Kind == "Job" || w.Kind == "CronJob"
	switch {
	case len(w.Metadata.OwnerReferences) > 0, isBatch && w.Metadata.UID != "":
		return 0, nil
	case isBatch:
		return 0, errors.New("this peer does not expand jobs; give their Pods")
	}
	selector, err := metav1.LabelSelectorAsSelector(w.Spec.Selector)
	if err != nil {
		return 0, err
	}
	held := lo.CountBy(live, func(pod *corev1.Pod) bool { return selector.Matches(labels.Set(pod.Labels)) })
	missing := lo.FromPtrOr(w.Spec.Replicas, 1) - held
	if missing > 0 && len(w.Spec.VolumeClaimTemplates) > 0 {
		return 0, errors.New("this peer does not expand claim templates; give the Pods and their claims")
	}
	return missing, nil
}

func podID(pod *corev1.Pod) string {
	return pod.Namespace + "/" + pod.Name
}
