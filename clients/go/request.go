package podpack

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

const apiVersion = "podpack.dev/v1"

// Request is what to plan for.
type Request struct {
	// Objects are pods, workloads, NodePools, nodes and whatever else bears on scheduling, singly or as lists.
	// They are not modified.
	Objects []runtime.Object
	// Scheme names the kind of objects whose TypeMeta is empty, as client-go leaves it. The default knows the
	// built-in kinds that podpack reads.
	Scheme runtime.ObjectTyper
	// Catalogs are sent with the request. Those that the service was started with are quicker.
	Catalogs []InstanceCatalog
	Options
}

// Strategy is how hard a solve tries.
type Strategy string

const (
	// Optimize searches for the cheapest plan, and bounds how far from it the answer can be.
	Optimize Strategy = "optimize"
	// Fast is the price-aware heuristic.
	Fast Strategy = "fast"
	// Reference is Karpenter's greedy.
	Reference Strategy = "reference"
)

// Options are the flags of the command line. A zero value leaves the service's default.
type Options struct {
	Strategy Strategy
	// TimeLimit makes the service return its best plan on time, where a context's deadline would abandon it.
	TimeLimit time.Duration
	Seed      uint64
	// CatalogNames selects among the catalogs that the service has.
	CatalogNames []string
	// HeadroomPercent is the share of each new node's CPU and memory to keep free.
	HeadroomPercent float64
	// MaxMoves is the most pods that a repack may move.
	MaxMoves *int
	// Flags holds any other flag, by its name without dashes in front, such as "preferences".
	Flags url.Values
}

func (o Options) inputQuery() url.Values {
	query := url.Values{}
	for name, values := range o.Flags {
		query[name] = append(query[name], values...)
	}
	for _, name := range o.CatalogNames {
		query.Add("catalog", name)
	}
	if o.HeadroomPercent != 0 {
		query.Set("headroom", strconv.FormatFloat(o.HeadroomPercent, 'f', -1, 64))
	}
	return query
}

func (o Options) solveQuery() url.Values {
	query := o.inputQuery()
	if o.Strategy != "" {
		query.Set("strategy", string(o.Strategy))
	}
	if o.TimeLimit != 0 {
		query.Set("time-limit", strconv.FormatFloat(o.TimeLimit.Seconds(), 'f', -1, 64)+"s")
	}
	if o.Seed != 0 {
		query.Set("seed", strconv.FormatUint(o.Seed, 10))
	}
	return query
}

func (o Options) repackQuery() url.Values {
	query := o.solveQuery()
	if o.MaxMoves != nil {
		query.Set("max-moves", strconv.Itoa(*o.MaxMoves))
	}
	return query
}

var builtInKinds = func() *runtime.Scheme {
	scheme := runtime.NewScheme()
	groups := runtime.NewSchemeBuilder(corev1.AddToScheme, appsv1.AddToScheme, autoscalingv2.AddToScheme,
		batchv1.AddToScheme, nodev1.AddToScheme, policyv1.AddToScheme, schedulingv1.AddToScheme, storagev1.AddToScheme)
	utilruntime.Must(groups.AddToScheme(scheme))
	return scheme
}()

// body is one List of the request's objects and catalogs, after items.
func (r Request) body(items []any) ([]byte, error) {
	add := func(object runtime.Object) error {
		typed, err := r.withKind(object)
		items = append(items, typed)
		return err
	}
	for i, object := range r.Objects {
		var err error
		switch {
		case object == nil || reflect.ValueOf(object).IsZero():
			err = errors.New("it is nil")
		case meta.IsListType(object):
			err = meta.EachListItem(object, add)
		default:
			err = add(object)
		}
		if err != nil {
			return nil, fmt.Errorf("object %d: %w", i, err)
		}
	}
	for _, catalog := range r.Catalogs {
		catalog.TypeMeta = metav1.TypeMeta{APIVersion: apiVersion, Kind: "InstanceCatalog"}
		items = append(items, catalog)
	}
	return json.Marshal(map[string]any{"apiVersion": "v1", "kind": "List", "items": append([]any{}, items...)})
}

// withKind sets the kind on a copy, since the object may belong to an informer's cache. The service would skip an
// object without one.
func (r Request) withKind(object runtime.Object) (runtime.Object, error) {
	if object.GetObjectKind().GroupVersionKind().Kind != "" {
		return object, nil
	}
	scheme := r.Scheme
	if scheme == nil {
		scheme = builtInKinds
	}
	kinds, _, err := scheme.ObjectKinds(object)
	if err != nil {
		return nil, fmt.Errorf("%T needs its TypeMeta, or a Request.Scheme that knows it: %w", object, err)
	}
	typed := object.DeepCopyObject()
	typed.GetObjectKind().SetGroupVersionKind(kinds[0])
	return typed, nil
}
