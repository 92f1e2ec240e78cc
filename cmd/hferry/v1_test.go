package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

// testdata/v1/jobs.tar.gz was written by release 0.1.0 and must not be regenerated. It has the working directory and
// the staging directory of these commands. The first three finished, and the last was interrupted after 8 of 12 files.
const (
	v1FilesJob = "run files.lua good.csv good.jsonl rows.parquet rejects:rejects.jsonl --param column=f:colour " +
		"--null NA --rejects bad.jsonl --job-id files --table v1:target"
	v1HFilesJob = "run cells.lua hfiles:hfiles --start k01 --prefixes k0,k1 --time-range 1,1800000000000 " +
		"--versions 2 --job-id hfiles --table v1:target"
	v1LiveJob = "run cells.lua hbase:v1:source --timestamp 1700000000000 --direct --job-id live --table " +
		"v1:target"
	v1InterruptedJob = "run lines.lua keys.log --table v1:target"
)

// installV1Jobs extracts the jobs, and uploads the staging directory as if the test cluster had run them.
func (f *rerunFixture) installV1Jobs() {
	f.requireNoError(exec.Command("tar", "-xzf", "testdata/v1/jobs.tar.gz", "-C", f.dir).Run())
	client, err := f.cluster.HBase(f.Context())
	f.requireNoError(err)
	staging := filepath.Join(f.dir, "staging")
	paths, err := filepath.Glob(staging + "/*/_manifest")
	f.requireNoError(err)
	for _, path := range paths {
		data, err := os.ReadFile(path)
		f.requireNoError(err)
		var manifest struct {
			Cluster, Fingerprint string
			JobID                string `json:"job_id"`
		}
		f.requireNoError(json.Unmarshal(data, &manifest))
		f.requireNoError(os.WriteFile(path, []byte(strings.Replace(string(data), manifest.Cluster, client.ID(), 1)),
			0o600))
		if manifest.JobID == "" {
			hash := sha256.Sum256(fmt.Appendf(nil, "%q", []string{client.ID(), manifest.Fingerprint}))
			if renamed := fmt.Sprintf("%s/run-%x", staging, hash[:12]); renamed != filepath.Dir(path) {
				f.requireNoError(os.Rename(filepath.Dir(path), renamed))
			}
		}
	}
	f.lab.Run(f, "fs", "-put", staging, f.staging)
	f.dir = filepath.Join(f.dir, "work")
}

func TestV1JobsAreSkippedOrResumed(t *testing.T) {
	f := newRerunFixture(t)
	f.lab.Run(t, "create", "v1:target", "f")
	f.lab.Run(t, "create", "v1:source", "f", "--splits=c,d")
	f.installV1Jobs()

	for _, job := range []string{v1HFilesJob, v1LiveJob, v1FilesJob + " --report report.json"} {
		f.expectExit(exitSuccess, job, "was done by an earlier run")
	}
	f.expectCells("v1:target", "")
	f.expectExit(exitFailure, v1FilesJob+" --skip 1", `job "files" has changed`)

	var manifest struct{ Report map[string]any }
	var report map[string]any
	for path, value := range map[string]any{"../staging/job-files/_manifest": &manifest, "report.json": &report} {
		data, err := os.ReadFile(filepath.Join(f.dir, path))
		f.requireNoError(err)
		f.requireNoError(json.Unmarshal(data, value))
	}
	for key, stored := range manifest.Report {
		if key != "seconds" && key != "timestamp" && !reflect.DeepEqual(report[key], stored) {
			t.Errorf("report[%q] is %v, expected the manifest's value %v", key, report[key], stored)
		}
	}

	// The journal marks the other rows' files as loaded.
	f.expectExit(exitSuccess, v1InterruptedJob, "finishing the load", "12 read")
	var expected string
	for _, row := range []string{"k07", "k09", "k10", "k11"} {
		expected += row + "\tf:v\t1799421990561\t1\n"
	}
	f.expectCells("v1:target", expected, "--ts")
}
