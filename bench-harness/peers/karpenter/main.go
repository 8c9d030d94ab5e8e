// Command karpenter runs Karpenter's own scheduler and consolidation in memory, on podpack's inputs, and prints a Plan.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const (
	exitBadInput     = 2
	exitPodsUnplaced = 3
)

const usage = "usage: karpenter solve|repack -f PATH... [--catalog FILE]... [-o json] [--threads N] [--time-limit 60s]"

type arguments struct {
	repack    bool
	paths     []string
	threads   int
	timeLimit time.Duration
}

func main() {
	log.SetLogger(logr.Discard())
	result, err := run(os.Args[1:])
	if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(result)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(exitBadInput)
	}
	if len(result.Unschedulable) > 0 {
		os.Exit(exitPodsUnplaced)
	}
}

func run(words []string) (*plan, error) {
	args, err := parseArguments(words)
	if err != nil {
		return nil, fmt.Errorf("%w\n%s", err, usage)
	}
	objects, err := readInput(args.paths)
	if err != nil {
		return nil, err
	}
	ctx := withSettings(context.Background())
	sim, err := newSimulation(ctx, objects)
	if err != nil {
		return nil, err
	}
	search := ctx
	if args.timeLimit > 0 {
		var cancel context.CancelFunc
		search, cancel = context.WithTimeout(ctx, args.timeLimit)
		defer cancel()
	}
	if err := sim.provision(search, args.threads); errors.Is(err, context.DeadlineExceeded) {
		return sim.stoppedPlan(), nil
	} else if err != nil {
		return nil, err
	}
	if !args.repack {
		return sim.plan(), nil
	}
	converged, err := sim.consolidate(search)
	if err != nil {
		return nil, err
	}
	return sim.repackPlan(converged), nil
}

func parseArguments(words []string) (arguments, error) {
	if len(words) == 0 || (words[0] != "solve" && words[0] != "repack") {
		return arguments{}, errors.New("expected solve or repack")
	}
	args := arguments{repack: words[0] == "repack"}
	addPath := func(path string) error {
		args.paths = append(args.paths, path)
		return nil
	}
	flags := flag.NewFlagSet(words[0], flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.Func("f", "a file, a folder or -", addPath)
	flags.Func("catalog", "a file with an InstanceCatalog", addPath)
	format := flags.String("o", "json", "the output format")
	flags.IntVar(&args.threads, "threads", 0, "the scheduler's workers; one for each core by default")
	flags.DurationVar(&args.timeLimit, "time-limit", 0, "when to stop, and say so in the summary")
	switch err := flags.Parse(words[1:]); {
	case err != nil:
		return args, err
	case flags.NArg() > 0:
		return args, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case *format != "json":
		return args, errors.New("the only output format is json")
	case len(args.paths) == 0:
		return args, errors.New("no input")
	}
	return args, nil
}
