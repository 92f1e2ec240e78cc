package hfiledir_test

import (
	"os"
	"testing"

	"github.com/hferry/hferry/engine/target"
	"github.com/hferry/hferry/engine/testsupport/jobtest"
)

func runJob(t *testing.T, directory, csvText string) (names string, err error) {
	job, _ := jobtest.New(t, `function map(row) put(row.id, "f:v", row.v) end`, csvText)
	_, err = job.Run(t.Context(), target.Options{Out: directory})
	entries, _ := os.ReadDir(directory)
	for _, entry := range entries {
		names += entry.Name() + " "
	}
	return names, err
}

func TestDirectoryIsFilledOnceAndOnlyOnSuccess(t *testing.T) {
	directory := t.TempDir()
	if err := os.MkdirAll(directory+"/_temporary/of-killed-job", 0o700); err != nil {
		t.Fatal(err)
	}
	if names, err := runJob(t, directory, "id,v\na,1\n,2\n"); err == nil || names != "" {
		t.Errorf("runJob with a bad row returned entries %q, error %v; expected none and an error", names, err)
	}
	if names, err := runJob(t, directory, "id,v\na,1\n"); err != nil || names != "_manifest f " {
		t.Errorf("runJob returned entries %q, error %v; expected _manifest and f", names, err)
	}
	if names, err := runJob(t, directory, "id,v\nb,2\n"); err == nil || names != "_manifest f " {
		t.Errorf("second runJob returned entries %q, error %v; expected _manifest, f and an error", names, err)
	}
}
