package main

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// store stands in for the API server. It serves reads from maps, and counts their time so that it can be left out.
type store struct {
	client.Client
	objects          map[reflect.Type]map[client.ObjectKey]client.Object
	podsByNode       map[string][]*corev1.Pod // the pending ones under ""
	boundByNamespace map[string][]*corev1.Pod
	readNanoseconds  atomic.Int64
}

func newStore(objects []client.Object) *store {
	s := &store{
		objects:          map[reflect.Type]map[client.ObjectKey]client.Object{},
		podsByNode:       map[string][]*corev1.Pod{},
		boundByNamespace: map[string][]*corev1.Pod{},
	}
	for _, object := range objects {
		s.add(object)
	}
	s.indexPods()
	return s
}

func (s *store) add(object client.Object) {
	kind := reflect.TypeOf(object)
	if s.objects[kind] == nil {
		s.objects[kind] = map[client.ObjectKey]client.Object{}
	}
	s.objects[kind][client.ObjectKeyFromObject(object)] = object
}

func (s *store) remove(object client.Object) {
	delete(s.objects[reflect.TypeOf(object)], client.ObjectKeyFromObject(object))
}

// indexPods must follow any change to the pods.
func (s *store) indexPods() {
	clear(s.podsByNode)
	clear(s.boundByNamespace)
	for _, pod := range stored[*corev1.Pod](s) {
		s.podsByNode[pod.Spec.NodeName] = append(s.podsByNode[pod.Spec.NodeName], pod)
		if pod.Spec.NodeName != "" {
			s.boundByNamespace[pod.Namespace] = append(s.boundByNamespace[pod.Namespace], pod)
		}
	}
}

// stored lists the objects of one type by name.
func stored[T client.Object](s *store) []T {
	var objects []T
	for _, object := range s.objects[reflect.TypeFor[T]()] {
		objects = append(objects, object.(T))
	}
	slices.SortFunc(objects, func(a, b T) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	return objects
}

func (s *store) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	defer s.countRead(time.Now())
	kind := reflect.TypeOf(into)
	if !storedKinds[kind.Elem().Name()].namespaced {
		key.Namespace = ""
	}
	object, ok := s.objects[kind][key]
	if !ok {
		return apierrors.NewNotFound(schema.GroupResource{Resource: kind.Elem().Name()}, key.Name)
	}
	reflect.ValueOf(into).Elem().Set(reflect.ValueOf(object).Elem())
	return nil
}

func (s *store) List(_ context.Context, into client.ObjectList, options ...client.ListOption) error {
	defer s.countRead(time.Now())
	query := (&client.ListOptions{}).ApplyOptions(options)
	if pods, ok := into.(*corev1.PodList); ok {
		pods.Items = nil
		for _, pod := range s.candidatePods(query) {
			if selects(query, pod) {
				pods.Items = append(pods.Items, *pod)
			}
		}
		return nil
	}
	var items []runtime.Object
	kind := reflect.PointerTo(reflect.ValueOf(into).Elem().FieldByName("Items").Type().Elem())
	for _, object := range s.objects[kind] {
		if selects(query, object) {
			items = append(items, object.DeepCopyObject())
		}
	}
	return meta.SetList(into, items)
}

// candidatePods leaves pending pods out of a listing by namespace, where Karpenter would only skip them.
func (s *store) candidatePods(query *client.ListOptions) []*corev1.Pod {
	if query.FieldSelector != nil {
		if node, ok := query.FieldSelector.RequiresExactMatch("spec.nodeName"); ok {
			return s.podsByNode[node]
		}
	}
	return s.boundByNamespace[query.Namespace]
}

func selects(query *client.ListOptions, object client.Object) bool {
	return query.LabelSelector == nil || query.LabelSelector.Matches(labels.Set(object.GetLabels()))
}

func (s *store) countRead(start time.Time) {
	s.readNanoseconds.Add(int64(time.Since(start)))
}
