// Command karpenter runs Karpenter's own controllers over a cloud without machines, and stands in for the kubelets.
//
// Usage: karpenter [FLAGS] KUBECONFIG CATALOG SPEED, where the flags are Karpenter's own, CATALOG is a file with one
// InstanceCatalog as JSON, and the waits of consolidation are divided by the whole number SPEED.
package main

import (
	"context"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/go-logr/zapr"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers"
	"sigs.k8s.io/karpenter/pkg/controllers/nodeoverlay"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/karpenter/pkg/operator/injection"
	"sigs.k8s.io/karpenter/pkg/operator/logging"
	"sigs.k8s.io/karpenter/pkg/operator/options"
)

// The fields by which Karpenter's controllers look objects up in their cache.
var indexes = map[client.Object][]string{
	&v1.NodeClaim{}: {"status.providerID", "spec.nodeClassRef.group", "spec.nodeClassRef.kind", "spec.nodeClassRef.name"},
	&v1.NodePool{}: {
		"spec.template.spec.nodeClassRef.group", "spec.template.spec.nodeClassRef.kind", "spec.template.spec.nodeClassRef.name",
	},
	&corev1.Node{}:                {"spec.providerID"},
	&corev1.Pod{}:                 {"spec.nodeName"},
	&storagev1.VolumeAttachment{}: {"spec.nodeName"},
}

func main() {
	args := os.Args[len(os.Args)-3:]
	ctx := injection.WithOptionsOrDie(context.Background(), options.Injectables...)
	options.FromContext(ctx).DisableClusterStateObservability = true
	ctrl.SetLogger(zapr.NewLogger(logging.NewLogger(ctx, "controller")))

	config := lo.Must(clientcmd.BuildConfigFromFlags("", args[0]))
	config.QPS, config.Burst = float32(options.FromContext(ctx).KubeClientQPS), options.FromContext(ctx).KubeClientBurst
	// Karpenter's operator.NewOperator would also listen for metrics and probes, on every network interface.
	manager := lo.Must(ctrl.NewManager(config, ctrl.Options{
		Metrics:     server.Options{BindAddress: "0"},
		BaseContext: func() context.Context { return ctx },
	}))
	for kind, paths := range indexes {
		for _, path := range paths {
			lo.Must0(manager.GetFieldIndexer().IndexField(ctx, kind, path, textAt(path)))
		}
	}

	api, now := manager.GetClient(), clock.RealClock{}
	cloud := newCloud(ctx, api, lo.Must(readCatalog(args[1])))
	recorder := events.NewRecorder(manager.GetEventRecorderFor("karpenter"))
	fast := fastClock{start: time.Now(), speed: time.Duration(lo.Must(strconv.Atoi(args[2])))}
	cluster, overlays := state.NewCluster(fast, api, cloud), nodeoverlay.NewInstanceTypeStore()
	all := controllers.NewControllers(ctx, manager, now, api, recorder, cloud, cloud, cluster, overlays)
	hasten(all, fast, api, cloud, recorder, cluster)
	for _, controller := range all {
		lo.Must0(controller.Register(ctx, manager))
	}
	lo.Must0(kubelets{api}.register(manager))
	lo.Must0(manager.Start(ctx))
}

func textAt(path string) client.IndexerFunc {
	return func(object client.Object) []string {
		fields := lo.Must(runtime.DefaultUnstructuredConverter.ToUnstructured(object))
		text, _, _ := unstructured.NestedString(fields, strings.Split(path, ".")...)
		return []string{text}
	}
}
