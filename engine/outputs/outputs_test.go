package outputs

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/hferry/hferry/engine/cluster"
	"github.com/hferry/hferry/engine/export"
	"github.com/hferry/hferry/engine/mapper"
	"github.com/hferry/hferry/engine/progress"
	"github.com/hferry/hferry/engine/scratch"
	"github.com/hferry/hferry/lua/diag"
)

func TestOutputsExistOnlyAfterCommit(t *testing.T) {
	for _, shouldCommit := range []bool{false, true} {
		directory := t.TempDir()
		space := &scratch.Space{Dir: t.TempDir()}
		defer space.Close()
		mapResult := &mapper.Result{
			Emitted: scratch.NewSpool(space.NewFile(64)),
			Rejects: scratch.NewSpool(space.NewFile(64)),
		}
		files, err := Create(cluster.New(cluster.Options{}).Files(), Options{
			ExportPath: directory + "/rows.tsv", RejectsPath: directory + "/bad.jsonl",
			Format: new(export.TSV), Observer: progress.Silent{},
		})
		requireNoError(t, err)
		requireNoError(t, mapResult.Emitted.Add(0, []byte("a\tb\n")))
		requireNoError(t, files.WriteRejects(mapResult))
		requireNoError(t, files.WriteExport(mapResult))
		expectedRows, expectedFileCount := "", 0
		if shouldCommit {
			requireNoError(t, files.Commit())
			expectedRows, expectedFileCount = "a\tb\n", 2
		}
		files.Abort()
		rows, _ := os.ReadFile(directory + "/rows.tsv")
		entries, _ := os.ReadDir(directory)
		if string(rows) != expectedRows || len(entries) != expectedFileCount {
			t.Errorf("commit = %t: export is %q and directory has %v; expected %q and %d files",
				shouldCommit, rows, entries, expectedRows, expectedFileCount)
		}
	}
}

func TestConflictingPathsAreUsageErrors(t *testing.T) {
	directory := t.TempDir()
	input, link := filepath.Join(directory, "in.csv"), filepath.Join(directory, "link.csv")
	requireNoError(t, os.WriteFile(input, nil, 0o600))
	requireNoError(t, os.Symlink(input, link))
	fsys := cluster.New(cluster.Options{}).Files()
	for _, outputPaths := range [][]string{{input}, {link}, {"new.csv", "new.csv"}} {
		if err := CheckConflicts(fsys, outputPaths, []string{input}); !diag.IsUsage(err) {
			t.Errorf("CheckConflicts(%q) returned error %v, expected a usage error", outputPaths, err)
		}
	}
	requireNoError(
		t,
		CheckConflicts(fsys, []string{"", "", Stdout, "new.csv", os.DevNull, os.DevNull}, []string{input}),
	)
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
