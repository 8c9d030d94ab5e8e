package main

import (
	"context"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"podpack.dev/clients/go/karpenter"
)

const (
	reasonSoldOut = "InsufficientCapacity"
	// soldOutFor is how long an offering is avoided after a launch found none of it.
	soldOutFor = 3 * time.Minute
)

// avoidFailedLaunches takes the claims that found no capacity out of the input, which frees their pods, and marks
// every offering that they allowed as unavailable. The claim itself is the record, until it is deleted here.
func (p *provisioner) avoidFailedLaunches(ctx context.Context, input *karpenter.Input) error {
	for _, claim := range input.NodeClaims {
		if !foundNoCapacity(claim) {
			continue
		}
		if time.Since(claim.CreationTimestamp.Time) > soldOutFor {
			if err := p.kube.Delete(ctx, claim); client.IgnoreNotFound(err) != nil {
				return err
			}
			continue
		}
		allowed := scheduling.NewNodeSelectorRequirementsWithMinValues(claim.Spec.Requirements...)
		for _, types := range input.InstanceTypes {
			for _, it := range types {
				if it.Requirements.Intersects(allowed) != nil {
					continue
				}
				for _, offering := range it.Offerings.Compatible(allowed) {
					offering.Available = false
				}
			}
		}
	}
	input.NodeClaims = slices.DeleteFunc(input.NodeClaims, foundNoCapacity)
	return nil
}

func foundNoCapacity(claim *v1.NodeClaim) bool {
	for _, condition := range claim.Status.Conditions {
		if condition.Type == v1.ConditionTypeLaunched {
			return condition.Reason == reasonSoldOut
		}
	}
	return false
}
