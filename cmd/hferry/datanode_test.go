package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hferry/hferry/engine/testsupport/testcluster"
)

// TestJobsTolerateDataNodeFailure kills a random DataNode at a random fraction of each job's expected duration.
func TestJobsTolerateDataNodeFailure(t *testing.T) {
	const seed, jobCount, rowCount = 14, 20, 6000
	lab := testcluster.Start(t, testcluster.Options{DataNodes: true})
	t.Cleanup(lab.Stop)
	lab.Setenv(t)
	random := rand.New(rand.NewPCG(seed, 0))
	var input, expected strings.Builder
	input.WriteString("id,v\n")
	for row := range rowCount { // several blocks in each of three regions
		value := strings.Repeat(fmt.Sprintf("%016x", random.Uint64()), 64)
		fmt.Fprintf(&input, "%05d,%s\n", row, value)
		fmt.Fprintf(&expected, "%05d\tf:v\t%s\n", row, value)
	}
	directory := t.TempDir()
	for name, contents := range map[string]string{
		"rows.csv": input.String(), "job.lua": `function map(row) put(row.id, "f:v", row.v) end`,
	} {
		if err := os.WriteFile(filepath.Join(directory, name), []byte(contents), 0o600); err != nil {
			t.Fatal(err)
		}
	}

	var shortestDuration time.Duration
	for job := range jobCount + 2 { // jobs 0 and 1 measure the duration, with no fault
		table := fmt.Sprint("datanode_kill_", job)
		lab.Run(t, "create", table, "f", "--splits=02000,04000")
		node := strconv.Itoa(random.IntN(4))
		delay := time.Duration(random.Float64() * float64(shortestDuration))
		killed := make(chan error, 1)
		if job < 2 {
			killed <- nil
		} else {
			time.AfterFunc(delay, func() {
				_, err := lab.Exec(".", "", "kill-datanode", node)
				killed <- err
			})
		}
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
		command := exec.CommandContext(ctx, "hferry", "run", "job.lua", "rows.csv", "--table", table)
		command.Dir = directory
		start := time.Now()
		output, err := command.CombinedOutput()
		cancel()
		if duration := time.Since(start); job == 0 || duration < shortestDuration {
			shortestDuration = duration
		}
		if err := <-killed; err != nil {
			t.Fatal(err)
		}
		lab.Run(t, "start-datanode", node)
		description := fmt.Sprintf("seed %d, job %d, DataNode %s killed after %v", seed, job, node, delay)
		if err != nil || !strings.Contains(string(output), "6,000 puts + 0 deletes - 0 overwritten = 6,000") {
			t.Fatalf("%s: hferry returned error %v, expected nil and 6,000 cells written; output:\n%s",
				description, err, output)
		}
		if actual := lab.Run(t, "dump", table); actual != expected.String() {
			t.Fatalf("%s: dump returned %d rows that differ from the %d expected",
				description, strings.Count(actual, "\n"), rowCount)
		}
		t.Logf("%s: %v", description, time.Since(start))
	}
}
