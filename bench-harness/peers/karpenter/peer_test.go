package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const cloud = `
kind: InstanceCatalog
spec:
  instanceTypes:
  - name: small
    capacity: {cpu: "2", memory: 8Gi, pods: "10"}
    offerings: [{zone: a, capacityType: on-demand, price: 1}]
  - name: large
    capacity: {cpu: "8", memory: 32Gi, pods: "10"}
    offerings: [{zone: a, capacityType: on-demand, price: 3}]
---
kind: NodePool
metadata: {name: general}
spec: {template: {spec: {requirements: []}}}
`

const oversizedNode = `
---
kind: NodeClaim
metadata: {name: old, labels: {karpenter.sh/nodepool: general, karpenter.sh/capacity-type: on-demand,
  node.kubernetes.io/instance-type: large, topology.kubernetes.io/zone: a}}
status:
  providerID: old
  conditions: [{type: Consolidatable, status: "True"}]
---
kind: Node
metadata: {name: old, labels: {karpenter.sh/nodepool: general, karpenter.sh/capacity-type: on-demand,
  node.kubernetes.io/instance-type: large, topology.kubernetes.io/zone: a,
  karpenter.sh/registered: "true", karpenter.sh/initialized: "true"}}
spec: {providerID: old}
status:
  allocatable: {cpu: "8", memory: 32Gi, pods: "10"}
  conditions: [{type: Ready, status: "True"}]
---
kind: Pod
metadata: {name: web-0, labels: {app: web}}
spec: {nodeName: old, containers: [{name: main, resources: {requests: {cpu: "1"}}}]}
`

func deployment(replicas int, cpu string) string {
	return fmt.Sprintf(`
---
kind: Deployment
metadata: {name: web}
spec:
  replicas: %d
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: main, resources: {limits: {cpu: %q}}}]}
`, replicas, cpu)
}

func runOn(t *testing.T, command, manifests string, flags ...string) *plan {
	t.Helper()
	path := filepath.Join(t.TempDir(), "input.yaml")
	if err := os.WriteFile(path, []byte(manifests), 0o600); err != nil {
		t.Fatal(err)
	}
	result, err := run(append([]string{command, "-f", path, "-o", "json"}, flags...))
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestGreedyGrowsOneNodeWhereTwoSmallOnesAreCheaper(t *testing.T) {
	got := runOn(t, "solve", cloud+deployment(3, "1"))
	if got.Summary.Placed != 3 || len(got.Nodes) != 1 || got.Nodes[0].InstanceType != "large" || got.Summary.HourlyCost != 3 {
		t.Errorf("got %+v", got)
	}
}

func TestPodThatFitsNowhereIsListed(t *testing.T) {
	got := runOn(t, "solve", cloud+deployment(1, "9"))
	if len(got.Nodes) != 0 || len(got.Unschedulable) != 1 || got.Unschedulable[0].Pod != "default/web-0" {
		t.Errorf("got %+v", got)
	}
}

func TestOnlyMissingReplicasArePlanned(t *testing.T) {
	got := runOn(t, "solve", cloud+oversizedNode+deployment(2, "1"))
	if len(got.Placements) != 1 || got.Placements[0] != (placement{Pod: "default/web-1", Node: "old"}) {
		t.Errorf("got %+v", got.Placements)
	}
}

func TestConsolidationReplacesAnOversizedNode(t *testing.T) {
	got := runOn(t, "repack", cloud+oversizedNode)
	want := repackSummary{CurrentHourlyCost: 3, ResultingHourlyCost: 1, Moves: 1}
	if *got.Summary.repackSummary != want || len(got.Removals) != 1 || got.Placements[0].From != "old" {
		t.Errorf("got %+v with %+v", got, *got.Summary.repackSummary)
	}
}

func TestTimeLimitIsReported(t *testing.T) {
	if got := runOn(t, "solve", cloud+deployment(3, "1"), "--time-limit", "1ns"); !got.Summary.Stopped || len(got.Nodes) != 0 {
		t.Errorf("got %+v", got)
	}
}

func TestMissingFileIsNamed(t *testing.T) {
	if _, err := run([]string{"solve", "-f", "absent.yaml"}); err == nil || !strings.Contains(err.Error(), "absent.yaml") {
		t.Errorf("got %v", err)
	}
}
