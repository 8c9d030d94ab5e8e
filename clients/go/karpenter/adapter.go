// Package karpenter plans with podpack in Karpenter's own types: pods, NodePools, nodes and instance types in,
// NodeClaims out.
package karpenter

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	podpack "podpack.dev/clients/go"
)

// Input is the cluster as a provisioner sees it. Nothing in it is modified.
type Input struct {
	// Pods are those to place and those that are bound; the latter take up room and count for topology.
	Pods       []*corev1.Pod
	NodePools  []*v1.NodePool
	Nodes      []*corev1.Node
	NodeClaims []*v1.NodeClaim
	DaemonSets []*appsv1.DaemonSet
	// InstanceTypes holds what the provider's GetInstanceTypes returned for each pool, by the pool's name.
	InstanceTypes map[string][]*cloudprovider.InstanceType
	// Others are further objects or lists that bear on scheduling, such as volumes, their claims and CSINodes.
	Others []runtime.Object
}

// Result is a plan and the NodeClaims to create for it.
type Result struct {
	Plan *podpack.Plan
	// NodeClaims has one for each of Plan.Nodes, in the same order.
	NodeClaims []*v1.NodeClaim
	// Slots has the new value of [podpack.SlotsAnnotation] for each existing node that the plan puts pods on.
	Slots map[string]string
}

// Solve takes the place of Karpenter's scheduling pass.
func Solve(ctx context.Context, client *podpack.Client, input Input, options podpack.Options) (*Result, error) {
	request, err := input.Request(options)
	if err != nil {
		return nil, err
	}
	claims, err := client.SolveClaims(ctx, request)
	if err != nil {
		return nil, err
	}
	result := &Result{Plan: &claims.Plan, Slots: claims.Slots}
	for _, object := range claims.NodeClaims {
		claim := &v1.NodeClaim{}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, claim); err != nil {
			return nil, fmt.Errorf("reading NodeClaim %s: %w", object.GetName(), err)
		}
		result.NodeClaims = append(result.NodeClaims, claim)
	}
	return result, nil
}

// Request is the input in the plain client's terms, for a repack or a validation.
func (in Input) Request(options podpack.Options) (podpack.Request, error) {
	catalogs, err := in.catalogs()
	return podpack.Request{
		Objects: slices.Concat(objects(in.Pods), objects(in.NodePools), objects(in.Nodes), objects(in.NodeClaims),
			objects(in.DaemonSets), in.Others),
		// Karpenter and its providers register their kinds here.
		Scheme:   scheme.Scheme,
		Catalogs: catalogs,
		Options:  options,
	}, err
}

// catalogs refuses the gaps that podpack would fill with its default pool or its embedded catalog.
func (in Input) catalogs() ([]podpack.InstanceCatalog, error) {
	if len(in.NodePools) == 0 {
		return nil, errors.New("the input has no NodePool")
	}
	var catalogs []podpack.InstanceCatalog
	for _, pool := range in.NodePools {
		types, listed := in.InstanceTypes[pool.Name]
		if !listed {
			return nil, fmt.Errorf("InstanceTypes has no entry for NodePool %s", pool.Name)
		}
		catalog, err := Catalog(pool.Name, types)
		if err != nil {
			return nil, fmt.Errorf("NodePool %s: %w", pool.Name, err)
		}
		at := slices.IndexFunc(catalogs, func(earlier podpack.InstanceCatalog) bool {
			return reflect.DeepEqual(earlier.Spec.InstanceTypes, catalog.Spec.InstanceTypes)
		})
		if at < 0 {
			at, catalogs = len(catalogs), append(catalogs, catalog)
		}
		catalogs[at].Spec.NodePools = append(catalogs[at].Spec.NodePools, pool.Name)
	}
	return catalogs, nil
}

func objects[T runtime.Object](items []T) []runtime.Object {
	all := make([]runtime.Object, len(items))
	for i, item := range items {
		all[i] = item
	}
	return all
}
