package main

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// input is what the files hold, with the defaults that an API server would have filled in.
type input struct {
	objects   []client.Object
	workloads []workload
	catalogs  []catalog
}

type kind struct {
	create     func() client.Object
	namespaced bool
}

// The kinds that Karpenter reads, NodePools apart.
var storedKinds = map[string]kind{
	"CSINode":               {func() client.Object { return &storagev1.CSINode{} }, false},
	"DaemonSet":             {func() client.Object { return &appsv1.DaemonSet{} }, true},
	"Namespace":             {func() client.Object { return &corev1.Namespace{} }, false},
	"Node":                  {func() client.Object { return &corev1.Node{} }, false},
	"NodeClaim":             {func() client.Object { return &v1.NodeClaim{} }, false},
	"PersistentVolume":      {func() client.Object { return &corev1.PersistentVolume{} }, false},
	"PersistentVolumeClaim": {func() client.Object { return &corev1.PersistentVolumeClaim{} }, true},
	"Pod":                   {func() client.Object { return &corev1.Pod{} }, true},
	"PodDisruptionBudget":   {func() client.Object { return &policyv1.PodDisruptionBudget{} }, true},
	"StorageClass":          {func() client.Object { return &storagev1.StorageClass{} }, false},
}

func readInput(paths []string) (*input, error) {
	in := &input{}
	for _, path := range paths {
		if err := in.addPath(path); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	if len(in.catalogs) == 0 {
		return nil, errors.New("no InstanceCatalog in the input; give a file with --catalog")
	}
	return in, in.expandWorkloads()
}

func (in *input) addPath(root string) error {
	if root == "-" {
		return in.addStream(os.Stdin)
	}
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		extension := filepath.Ext(strings.TrimSuffix(path, ".gz"))
		isManifest := path == root || slices.Contains([]string{".json", ".yaml", ".yml"}, extension)
		if err != nil || entry.IsDir() || !isManifest {
			return err
		}
		return in.addFile(path)
	})
}

func (in *input) addFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if !strings.HasSuffix(path, ".gz") {
		return in.addStream(file)
	}
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	return in.addStream(unzipped)
}

func (in *input) addStream(stream io.Reader) error {
	decoder := yaml.NewYAMLOrJSONDecoder(stream, 4096)
	for {
		var document json.RawMessage
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if len(document) == 0 {
			continue
		}
		if err := in.addDocument(document, ""); err != nil {
			return err
		}
	}
}

// addDocument takes an object or a list. The items of a typed list name no kind, and so take impliedKind.
func (in *input) addDocument(document json.RawMessage, impliedKind string) error {
	header := struct {
		Kind     string
		Metadata struct{ Name string }
		Items    []json.RawMessage
	}{Kind: impliedKind}
	if err := json.Unmarshal(document, &header); err != nil {
		return err
	}
	for _, item := range header.Items {
		if err := in.addDocument(item, strings.TrimSuffix(header.Kind, "List")); err != nil {
			return err
		}
	}
	if err := in.addObject(header.Kind, document); err != nil {
		return fmt.Errorf("%s %q: %w", header.Kind, header.Metadata.Name, err)
	}
	return nil
}

func (in *input) addObject(kindName string, document json.RawMessage) error {
	switch kindName {
	case "InstanceCatalog":
		in.catalogs = append(in.catalogs, catalog{})
		return json.Unmarshal(document, &in.catalogs[len(in.catalogs)-1])
	case "Deployment", "StatefulSet", "ReplicaSet", "Job", "CronJob":
		in.workloads = append(in.workloads, workload{Kind: kindName})
		return json.Unmarshal(document, &in.workloads[len(in.workloads)-1])
	case "NodePool":
		pool, err := decodePool(document)
		in.objects = append(in.objects, pool)
		return err
	}
	stored, ok := storedKinds[kindName]
	if !ok {
		return nil
	}
	object := stored.create()
	if err := json.Unmarshal(document, object); err != nil {
		return err
	}
	if stored.namespaced && object.GetNamespace() == "" {
		object.SetNamespace(metav1.NamespaceDefault)
	}
	in.admit(object)
	return nil
}

func (in *input) admit(object client.Object) {
	if object.GetUID() == "" {
		object.SetUID(types.UID(client.ObjectKeyFromObject(object).String()))
	}
	switch typed := object.(type) {
	case *corev1.Pod:
		defaultPod(typed)
	case *v1.NodeClaim:
		typed.Spec.NodeClassRef = nodeClass()
	}
	in.objects = append(in.objects, object)
}
