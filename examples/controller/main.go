// The example controller launches nodes for pending pods as podpack plans them, on a stand-in for a cloud.
package main

import (
	"flag"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/go-logr/logr"
	ctrl "sigs.k8s.io/controller-runtime"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	podpack "podpack.dev/clients/go"
)

var (
	service  = flag.String("podpack", "http://127.0.0.1:8080", "the `URL` of podpack serve")
	strategy = flag.String("strategy", string(podpack.Optimize), "optimize, fast or reference")
	batch    = flag.Duration("batch", 2*time.Second, "how long to gather changes before planning")
	patience = flag.Duration("patience", 6*time.Minute, "how long planned pods have to bind; above podpack steer's own")
	bootTime = flag.Duration("boot-time", 5*time.Second, "how long the stand-in cloud takes to start a node")
	soldOut  = flag.String("sold-out", "", "`zones`, comma-separated, in which the stand-in cloud has no spot capacity")
)

func main() {
	flag.Parse()
	ctrl.SetLogger(logr.FromSlogHandler(slog.NewJSONHandler(os.Stderr, nil)))
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run() error {
	solver, err := podpack.NewClient(*service, podpack.WithToken(os.Getenv("PODPACK_TOKEN")))
	if err != nil {
		return err
	}
	config, err := ctrl.GetConfig()
	if err != nil {
		return err
	}
	manager, err := ctrl.NewManager(config, ctrl.Options{Metrics: metrics.Options{BindAddress: "0"}})
	if err != nil {
		return err
	}
	cloud := &cloud{kube: manager.GetClient(), bootTime: *bootTime, soldOutZones: strings.Split(*soldOut, ",")}
	if err := cloud.register(manager); err != nil {
		return err
	}
	provisioner := &provisioner{
		kube:          manager.GetClient(),
		uncached:      manager.GetAPIReader(),
		solver:        solver,
		options:       podpack.Options{Strategy: podpack.Strategy(*strategy)},
		instanceTypes: instanceTypes,
		patience:      *patience,
	}
	if err := provisioner.register(manager, *batch); err != nil {
		return err
	}
	return manager.Start(ctrl.SetupSignalHandler())
}
