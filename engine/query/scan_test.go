package query

import (
	"strings"
	"testing"

	"github.com/hferry/hferry/engine/cluster"
	"github.com/hferry/hferry/engine/input"
	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/engine/source/file"
	"github.com/hferry/hferry/lua/diag"
)

func TestScanPrintsFileRows(t *testing.T) {
	for expected, scan := range map[string]Scan{
		"a\tage\t30\nb\tage\t50\n": {},
		"a\tage\t30\n":             {Limit: 1},
		"b\t50\n":                  {Query: Query{Where: "tonumber(row.age) > 40", Select: []string{"id", "age"}}},
		// An error has no position in the generated script, and the user's own text is unchanged.
		"--where: stdin:2: query:1: text":                         {Query: Query{Where: `error("query:1: text")`}},
		"--where: stdin:2: attempt to compare number with string": {Query: Query{Where: "1 < row.age"}},
	} {
		env := source.Environment{
			Cluster: cluster.New(cluster.Options{}),
			Stdin:   strings.NewReader("id,age\na,30\nb,50\n"),
		}
		scan.Registry = input.NewRegistry([]*source.Provider{file.Provider}, env)
		scan.Sources = []string{"-"}
		scan.Workers = 1
		var output strings.Builder
		err := scan.Print(t.Context(), &output)
		actual := output.String()
		if err != nil {
			actual = err.Error()
		}
		if actual != expected {
			t.Errorf("Print produced %q, expected %q; error: %s", actual, expected, diag.Render(err))
		}
	}
}
