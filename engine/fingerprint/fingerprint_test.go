package fingerprint

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/hferry/hferry/engine/script"
	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/stdlib"
)

var lookupSplit = source.Split{Input: "codes\xff.csv", Name: "codes\xff.csv", Version: "1"}

func newScript(t *testing.T, text string, libraries map[string]string) *script.Script {
	dir := t.TempDir()
	for path, library := range libraries {
		if err := os.WriteFile(filepath.Join(dir, path), []byte(library), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	jobScript, err := script.New("job.lua", text, []string{dir})
	if err != nil {
		t.Fatal(err)
	}
	return jobScript
}

func newJob(t *testing.T) Job {
	return Job{
		Script: newScript(t, "source", map[string]string{"keys.lua": "1"}),
		Params: map[string]string{"salt": "secret"},
		Inputs: []string{"in", "hbase:t"},
		Splits: []source.Split{
			{Input: "in", Name: "in/a.csv", Version: "1"},
			{Input: "hbase:t", Name: "hbase:t", Version: source.LiveVersion},
		},
		ScriptInput: stdlib.Input{Skip: 1},
		InputFlags:  func(in *stdlib.Input) { in.Null = new("") },
		Table:       "t",
		PlanLookup: func(_ context.Context, argument string) ([]source.Split, error) {
			if argument != lookupSplit.Input {
				return nil, fs.ErrNotExist
			}
			return []source.Split{lookupSplit}, nil
		},
	}
}

// recordJob returns the components of a job whose map requires two libraries, loads a lookup and calls get.
func recordJob(t *testing.T) []Component {
	job := newJob(t)
	jobFingerprint := New(job)
	for _, path := range []string{"keys.lua", "clean.lua"} {
		if _, err := job.Script.ReadLibrary(path); err != nil {
			t.Fatal(err)
		}
	}
	return jobFingerprint.ListComponents([]source.Split{lookupSplit, {Input: "hbase:u", Version: source.LiveVersion}})
}

// A change to the golden file invalidates every stored job id.
func TestWireFormat(t *testing.T) {
	actual, err := json.MarshalIndent(map[string]any{"key": New(newJob(t)).Key(), "components": recordJob(t)}, "", " ")
	if err != nil {
		t.Fatal(err)
	}
	expected, err := os.ReadFile("testdata/components.json")
	if err != nil || string(expected) != string(actual)+"\n" {
		t.Errorf("the fingerprint differs from the golden file (%v):\n%s", err, actual)
	}
}

func TestDiffListsChangedComponents(t *testing.T) {
	stored := recordJob(t)
	tests := []struct {
		expected  string
		modifyJob func(*Job)
	}{
		{`[]`, func(*Job) {}},
		{`[]`, func(modifiedJob *Job) {
			modifiedJob.Splits = []source.Split{modifiedJob.Splits[0], modifiedJob.Splits[0]}
		}},
		{`[]`, func(modifiedJob *Job) { modifiedJob.Splits[0].Detail = []byte(`{"new":1}`) }},
		{`[]`, func(modifiedJob *Job) { modifiedJob.ScriptInput.Versions = 5 }},
		{`[]`, func(modifiedJob *Job) {
			modifiedJob.Script.Source, modifiedJob.Script.Identity = "next release", "source"
		}},
		{`[the script]`, func(modifiedJob *Job) { modifiedJob.Script.Source += " " }},
		{`[parameter "salt"]`, func(modifiedJob *Job) { modifiedJob.Params["salt"] = "other" }},
		{
			`[parameter "new" parameter "salt"]`,
			func(modifiedJob *Job) { modifiedJob.Params = map[string]string{"new": ""} },
		},
		{`[input "in/a.csv"]`, func(modifiedJob *Job) { modifiedJob.Splits[0].Version = "2" }},
		{`[the list of inputs]`, func(modifiedJob *Job) { slices.Reverse(modifiedJob.Inputs) }},
		{`[--direct --table]`, func(modifiedJob *Job) { modifiedJob.Table, modifiedJob.Direct = "u", true }},
		{`[--skip --null]`, func(modifiedJob *Job) { modifiedJob.InputFlags = func(in *stdlib.Input) { in.Skip = 0 } }},
		{
			`[library "keys.lua"]`,
			func(modifiedJob *Job) {
				modifiedJob.Script = newScript(t, "source", map[string]string{"keys.lua": "2"})
			},
		},
		{`[library "clean.lua" library "keys.lua"]`, func(modifiedJob *Job) {
			modifiedJob.Script = newScript(t, "source", map[string]string{"clean.lua": "1"})
		}},
		{`[lookup "codes\xff.csv"]`, func(modifiedJob *Job) {
			modifiedJob.PlanLookup = func(context.Context, string) ([]source.Split, error) {
				return []source.Split{{Name: lookupSplit.Name, Version: "2"}}, nil
			}
		}},
	}
	for i, test := range tests {
		job := newJob(t)
		test.modifyJob(&job)
		changed, err := New(job).Diff(t.Context(), stored)
		if err != nil || fmt.Sprint(changed) != test.expected {
			t.Errorf("case %d: Diff returned %v, error %v; expected %s", i, changed, err, test.expected)
		}
	}
}

func TestEveryInputFieldHasAStoredName(t *testing.T) {
	var fields []string
	for field := range reflect.TypeFor[stdlib.Input]().Fields() {
		fields = append(fields, field.Name)
	}
	slices.Sort(fields)
	if storedFields := slices.Sorted(maps.Values(inputFields)); !slices.Equal(storedFields, fields) {
		t.Errorf("inputFields has %v, expected the fields of stdlib.Input: %v", storedFields, fields)
	}
}

func TestV1KeyUsesTheFrozenLibrary(t *testing.T) {
	jobFingerprint := New(newJob(t))
	listKeys := func(bundledSource string) []string {
		jobFingerprint.job.Splits = nil
		jobFingerprint.libraries = map[string]script.Library{
			"clean.lua": {Source: []byte(bundledSource), Bundled: true},
		}
		keys, err := jobFingerprint.ListV1Keys()
		if err != nil {
			t.Fatal(err)
		}
		return keys
	}
	if before, after := listKeys("1"), listKeys("2"); len(before) != 2 || !slices.Equal(before, after) {
		t.Errorf("ListV1Keys returned %v before and %v after a library change, expected the same 2 keys", before, after)
	}
}
