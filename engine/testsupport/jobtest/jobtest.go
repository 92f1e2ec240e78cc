// Package jobtest runs small jobs without a cluster, for the tests of targets and executors.
package jobtest

import (
	"strings"
	"testing"

	"github.com/hferry/hferry/engine"
	"github.com/hferry/hferry/engine/cluster"
	"github.com/hferry/hferry/engine/progress"
	"github.com/hferry/hferry/engine/script"
	"github.com/hferry/hferry/stdlib"
)

// New returns a job that maps csvText with the script in source, and the buffer that is its standard output.
func New(t *testing.T, source, csvText string) (*engine.Job, *strings.Builder) {
	t.Helper()
	jobScript, err := script.New("job.lua", source, nil)
	if err != nil {
		t.Fatal(err)
	}
	stdout := &strings.Builder{}
	job := &engine.Job{
		Script:     jobScript,
		Inputs:     []string{"-"},
		InputFlags: func(input *stdlib.Input) { input.Format = "csv" },
		Workers:    2,
		Memory:     256 << 20,
		Cluster:    cluster.New(cluster.Options{}),
		Stdin:      strings.NewReader(csvText),
		Stdout:     stdout,
		Observer:   progress.Silent{},
	}
	t.Cleanup(job.Cluster.Close)
	return job, stdout
}
