package testcluster

import (
	"os"
	"strings"
	"testing"

	"github.com/hferry/hferry/lua/diag"
)

func TestRegionOperationsPreserveCells(t *testing.T) {
	testCluster := Start(t, Options{})
	const cells = "a\tf:q\t1\nm\tf:q\t\\x00\nz\tf:q\t3\n"
	testCluster.Run(t, "create", "lab:faults", "f")
	testCluster.RunWithStdin(t, cells, "put", "lab:faults")
	for _, step := range []struct{ command, regions string }{
		{"split lab:faults m", "\nm\n"},
		{"split lab:faults t", "\nm\nt\n"},
		{"merge lab:faults a", "\nt\n"},
		{"move lab:faults a", "\nt\n"},
		{"stop-server lab:faults z", "\nt\n"},
		{"start-server", "\nt\n"},
		{"snapshot lab:faults lab-faults", "\nt\n"},
		{"clone lab:faults lab-faults", "\nt\n"},
	} {
		testCluster.Run(t, strings.Fields(step.command)...)
		if actual := testCluster.Run(t, "dump", "lab:faults"); actual != cells {
			t.Errorf("after %s dump returned %q, expected %q", step.command, actual, cells)
		}
		if actual := testCluster.Run(t, "regions", "lab:faults"); actual != step.regions {
			t.Errorf("after %s the regions start at %q, expected %q", step.command, actual, step.regions)
		}
	}
	if actual := testCluster.Run(t, "fs", "-ls", "/hbase/data"); !strings.Contains(actual, "/hbase/data/lab") {
		t.Errorf("fs -ls printed %q, expected /hbase/data/lab", actual)
	}
}

func TestHFileCheckerRejectsCorruptFile(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(dir+"/abc", make([]byte, 5000), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := StartHFileChecker(t).Exec(dir, "", "hfile", "abc")
	if err == nil || !strings.Contains(diag.Render(err), "CorruptHFileException") {
		t.Errorf("the lab command returned error %v, expected CorruptHFileException", err)
	}
}
