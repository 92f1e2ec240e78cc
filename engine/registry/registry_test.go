package registry

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hferry/hferry/engine/target"
	"github.com/hferry/hferry/lua/diag"
)

func TestOptionsSelectTarget(t *testing.T) {
	for _, test := range []struct {
		options      target.Options
		expectedType string
		usesCluster  bool
	}{
		{target.Options{Table: "t"}, "*bulkload.Target", true},
		{target.Options{ScriptTable: "t", Export: "-"}, "*bulkload.Target", true},
		{target.Options{Table: "t", Direct: true}, "*direct.Target", true},
		{target.Options{Table: "t", DryRun: true}, "*dryrun.Target", true},
		{target.Options{Table: "t", Verify: true}, "*verify.Target", true},
		{target.Options{Export: "a.csv"}, "*exportonly.Target", false},
		{target.Options{ScriptTable: "t", PreviewRows: 1}, "*preview.Target", false},
		{target.Options{Table: "t", PreviewRows: 1}, "*preview.Target", true},
		{target.Options{Out: "o", Table: "t"}, "*hfiledir.Target", true},
		{target.Options{Out: "o", ScriptTable: "t"}, "*hfiledir.Target", false},
		{target.Options{Out: "o", ScriptTable: "t", ClusterConfigured: true}, "*hfiledir.Target", true},
		{
			target.Options{Out: "o", ScriptTable: "t", ClusterConfigured: true, Splits: [][]byte{}},
			"*hfiledir.Target", false,
		},
	} {
		selected := NewTarget(test.options)
		requirements, err := selected.GetRequirements()
		if fmt.Sprintf("%T", selected) != test.expectedType || requirements.UsesCluster != test.usesCluster ||
			err != nil {
			t.Errorf("NewTarget(%+v) returned %T with %+v, error %v; expected %s with UsesCluster %t",
				test.options, selected, requirements, err, test.expectedType, test.usesCluster)
		}
	}
}

func TestInvalidOptionsAreUsageErrors(t *testing.T) {
	for expected, options := range map[string]target.Options{
		"has no target":       {},
		"names no table":      {Direct: true},
		"no table to compare": {Verify: true},
		"are for --create":    {Table: "t", Splits: [][]byte{{1}}},
		".parquet":            {Export: "a.xlsx"},
	} {
		_, err := NewTarget(options).GetRequirements()
		if !diag.IsUsage(err) || !strings.Contains(diag.Render(err), expected) {
			t.Errorf("GetRequirements for %+v returned error %v, expected a usage error with %q",
				options, err, expected)
		}
	}
}
