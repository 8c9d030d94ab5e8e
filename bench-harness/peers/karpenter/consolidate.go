package main

import (
	"context"
	"fmt"
	"time"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
)

// acceptAtOnce replaces the step that waits 15 seconds and checks a command again: nothing here changes meanwhile.
type acceptAtOnce struct{}

func (acceptAtOnce) Validate(_ context.Context, command disruption.Command, _ time.Duration) (disruption.Command, error) {
	return command, nil
}

// consolidate applies Karpenter's commands until none comes, and says whether that was before the deadline, if any.
func (s *simulation) consolidate(ctx context.Context) (converged bool, err error) {
	// A search that gave up after Karpenter's three minutes would pass for a fixed point.
	disruption.SingleNodeConsolidationTimeoutDuration = 24 * time.Hour
	for {
		var command *disruption.Command
		search := func() (err error) {
			command, err = s.nextCommand(ctx)
			return err
		}
		err := s.timed(func() error { return untilDeadline(ctx, search) })
		switch {
		case ctx.Err() != nil:
			return false, nil
		case err != nil:
			return false, fmt.Errorf("consolidating: %w", err)
		case command == nil:
			return true, nil
		}
		if err := s.execute(context.WithoutCancel(ctx), command); err != nil {
			return false, err
		}
	}
}

// nextCommand tries the consolidation methods in the order of Karpenter's disruption controller.
func (s *simulation) nextCommand(ctx context.Context) (*disruption.Command, error) {
	now, recorder := clock.RealClock{}, discardEvents{}
	queue := disruption.NewQueue(s.store, recorder, s.cluster, now, s.provisioner)
	shared := disruption.MakeConsolidation(now, s.cluster, s.store, s.provisioner, s.provider, recorder, queue)
	validator := disruption.WithValidator(acceptAtOnce{})
	for _, method := range []disruption.Method{
		disruption.NewEmptiness(shared, validator),
		disruption.NewMultiNodeConsolidation(shared, validator),
		disruption.NewSingleNodeConsolidation(shared, validator),
	} {
		candidates, totals, err := disruption.GetCandidatesWithTotals(
			ctx, s.cluster, s.store, recorder, now, s.provider, method.ShouldDisrupt, method.Class(), queue, nil)
		if err != nil {
			return nil, err
		}
		if len(candidates) == 0 {
			continue
		}
		if scored, ok := method.(disruption.NodePoolTotalsSetter); ok {
			scored.SetNodePoolTotals(totals)
		}
		budgets, err := disruption.BuildDisruptionBudgetMapping(ctx, s.cluster, now, s.store, s.provider, recorder, method.Reason())
		if err != nil {
			return nil, err
		}
		commands, err := method.ComputeCommands(ctx, budgets, candidates...)
		if err != nil {
			return nil, err
		}
		if len(commands) > 0 {
			commands[0].Method = method
			return &commands[0], nil
		}
	}
	return nil, nil
}

func (s *simulation) execute(ctx context.Context, command *disruption.Command) error {
	if err := s.apply(ctx, command.Results); err != nil {
		return err
	}
	for _, candidate := range command.Candidates {
		for _, daemon := range s.store.podsByNode[candidate.Name()] {
			s.store.remove(daemon)
			s.cluster.DeletePod(client.ObjectKeyFromObject(daemon))
		}
		s.store.remove(candidate.Node)
		s.store.remove(candidate.NodeClaim)
		s.cluster.DeleteNode(candidate.Node.Name)
		s.cluster.DeleteNodeClaim(candidate.NodeClaim.Name)
		s.removed = append(s.removed, removal{Node: candidate.Name(), Reason: string(command.Reason())})
	}
	s.store.indexPods()
	return nil
}
