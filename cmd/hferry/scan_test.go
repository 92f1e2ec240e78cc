package main

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hferry/hferry/engine/testsupport/testcluster"
	"github.com/hferry/hferry/hfile"
)

// Each input line has a row number and a family, and produces one of three delete marker types, or a newer version.
const markersScript = `
input = { format = "csv", columns = { "n", "family" } }
function map(row)
  local key, column, kind = string.format("r%04d", row.n), row.family .. ":q", row.n % 5
  if kind == 0 then delete(key, row.family, { ts = 10 }) end
  if kind == 1 then delete(key, column, { ts = 20 }) end
  if kind == 2 then delete(key, column, { version = 20 }) end
  if kind == 3 then put(key, column, "\xFF newer", { ts = 30 }) end
end`

func TestScanEqualsDump(t *testing.T) {
	testCluster := testcluster.Start(t, testcluster.Options{})
	testCluster.Setenv(t)
	const table, rowCount = "scan_formats", 300
	createArgs := []string{"create", table}
	var cells, changes strings.Builder
	for i := range 25 {
		createArgs = append(
			createArgs,
			fmt.Sprintf("f%d,COMPRESSION=%s,DATA_BLOCK_ENCODING=%s,VERSIONS=3", i, hfile.Codec(i/5),
				hfile.Encoding(i%5)),
		)
		for n := range rowCount {
			// The data must exceed the scan's prefetch buffer, so that the split occurs during the scan.
			fmt.Fprintf(&cells, "r%04d\tf%d:q\t10\told\nr%04[1]d\tf%[2]d:q\t20\t%s\n", n, i,
				strings.Repeat(rand.Text(), 250))
			if (n+i)%3 > 0 {
				fmt.Fprintf(&changes, "%d,f%d\n", n, i)
			}
		}
	}
	testCluster.Run(t, createArgs...)
	testCluster.RunWithStdin(t, cells.String(), "put", table)
	script := filepath.Join(t.TempDir(), "changes.lua")
	if err := os.WriteFile(script, []byte(markersScript), 0o666); err != nil {
		t.Fatal(err)
	}
	loadCommand := exec.Command("hferry", "run", script, "-", "--table", table)
	loadCommand.Stdin = strings.NewReader(changes.String())
	if out, err := loadCommand.CombinedOutput(); err != nil {
		t.Fatalf("hferry run failed: %v\n%s", err, out)
	}
	testCluster.Run(t, "snapshot", table, table)

	expected := testCluster.Run(t, "dump", table, "--ts", "--versions")
	if n := strings.Count(expected, "\n"); n != 25*rowCount*2-25*rowCount*2/3*3/5 {
		t.Fatalf("dump returned %d cells, expected %d", n, 25*rowCount*2-25*rowCount*2/3*3/5)
	}
	for source, duringPause := range map[string][][]string{
		"hbase:":    {{"split", table, "r0200"}},
		"snapshot:": {{"compact", table}}, // which moves the snapshot's files to the archive
	} {
		actual := runPausedScan(t, func() {
			for _, command := range duringPause {
				testCluster.Run(t, command...)
			}
		}, source+table, "--ts", "--versions", "3", "--workers", "1")
		if actual != expected {
			t.Errorf("%s returned %d cells that differ from the %d expected", source, strings.Count(actual, "\n"),
				strings.Count(expected, "\n"))
		}
	}
}

// runPausedScan stops reading the scan's output after the first line, until duringPause returns.
func runPausedScan(t *testing.T, duringPause func(), args ...string) string {
	t.Helper()
	scan := exec.CommandContext(t.Context(), "hferry", append([]string{"scan"}, args...)...)
	var stderr strings.Builder
	scan.Stderr = &stderr
	pipe, err := scan.StdoutPipe()
	if err == nil {
		err = scan.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	out := bufio.NewReader(pipe)
	firstLine, _ := out.ReadString('\n')
	duringPause()
	remainingOutput, _ := io.ReadAll(out)
	if err := scan.Wait(); err != nil {
		t.Fatalf("hferry scan failed: %v\n%s", err, &stderr)
	}
	return firstLine + string(remainingOutput)
}
