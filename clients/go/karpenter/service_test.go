package karpenter_test

import (
	"bufio"
	"encoding/json"
	"io"
	"os/exec"
	"testing"

	podpack "podpack.dev/clients/go"
)

// startService runs the real `podpack serve` for the length of a test.
func startService(t *testing.T) *podpack.Client {
	t.Helper()
	service := exec.CommandContext(t.Context(), "podpack", "serve", "--listen", "127.0.0.1:0")
	log, err := service.StderrPipe()
	if err == nil {
		err = service.Start()
	}
	if err != nil {
		t.Fatalf("%v; `scripts/test` builds podpack and puts it on PATH", err)
	}
	t.Cleanup(func() { _ = service.Wait() })

	for lines := bufio.NewScanner(log); lines.Scan(); {
		var entry struct{ Address string }
		if json.Unmarshal(lines.Bytes(), &entry) != nil || entry.Address == "" {
			t.Log(lines.Text())
			continue
		}
		go io.Copy(io.Discard, log)
		client, err := podpack.NewClient("http://" + entry.Address)
		if err != nil {
			t.Fatal(err)
		}
		return client
	}
	t.Fatal("podpack serve ended before it listened")
	return nil
}
