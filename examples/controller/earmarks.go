package main

import (
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"podpack.dev/clients/go/karpenter"
)

const earmarksAnnotation = "example.podpack.dev/earmarks"

// earmarks record which pods a claim was planned for. Without them, each pass would pack the waiting pods onto the
// coming nodes afresh, and launch more whenever it did not find the same tight packing again.
type earmarks struct {
	// Until is when pods that have not bound are planned anew.
	Until metav1.Time `json:"until"`
	// Pods counts by controller, since any replica may take another's slot.
	Pods map[types.UID]int `json:"pods"`
}

func earmark(claim *v1.NodeClaim, pods []*corev1.Pod, until time.Time) {
	marks := earmarks{Until: metav1.NewTime(until), Pods: map[types.UID]int{}}
	for _, pod := range pods {
		if pod.DeletionTimestamp == nil {
			marks.Pods[controllerOf(pod)]++
		}
	}
	text, _ := json.Marshal(marks) // It holds nothing that can fail to encode.
	metav1.SetMetaDataAnnotation(&claim.ObjectMeta, earmarksAnnotation, string(text))
}

// assumeEarmarked shows the pending pods that have a place as bound to it, and counts them.
func assumeEarmarked(input *karpenter.Input, now time.Time) (assumed int) {
	type place struct {
		node       string
		controller types.UID
	}
	bound, waiting := map[place]int{}, map[types.UID][]*corev1.Pod{}
	for _, pod := range input.Pods {
		switch controller := controllerOf(pod); {
		case pod.DeletionTimestamp != nil:
		case isPending(pod):
			waiting[controller] = append(waiting[controller], pod)
		default:
			bound[place{pod.Spec.NodeName, controller}]++
		}
	}
	names := nodeNames(*input)
	for _, claim := range input.NodeClaims {
		var marks earmarks
		err := json.Unmarshal([]byte(claim.Annotations[earmarksAnnotation]), &marks)
		if err != nil || now.After(marks.Until.Time) || claim.DeletionTimestamp != nil {
			continue
		}
		node := names[claim.Name]
		for controller, count := range marks.Pods {
			open := max(0, min(count-bound[place{node, controller}], len(waiting[controller])))
			for _, pod := range waiting[controller][:open] {
				pod.Spec.NodeName = node
			}
			waiting[controller] = waiting[controller][open:]
			assumed += open
		}
	}
	return assumed
}

// nodeNames gives the name by which podpack knows each claim's node: the claim's own until the node registers.
func nodeNames(input karpenter.Input) map[string]string {
	registered := map[string]string{}
	for _, node := range input.Nodes {
		if node.Spec.ProviderID != "" && node.Labels[v1.NodeRegisteredLabelKey] == "true" {
			registered[node.Spec.ProviderID] = node.Name
		}
	}
	names := map[string]string{}
	for _, claim := range input.NodeClaims {
		names[claim.Name] = claim.Name
		if name, ok := registered[claim.Status.ProviderID]; ok {
			names[claim.Name] = name
		}
	}
	return names
}

// controllerOf is the pod itself where it has no controller.
func controllerOf(pod *corev1.Pod) types.UID {
	if owner := metav1.GetControllerOf(pod); owner != nil {
		return owner.UID
	}
	return pod.UID
}
