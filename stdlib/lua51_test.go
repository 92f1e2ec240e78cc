package stdlib

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
)

var (
	programCount = flag.Int("programs", 0,
		"number of programs per generator to compare with lua5.1; 0 selects the default")
	firstSeed = flag.Uint64("first-seed", 1, "seed of the first generated program")
)

// startOfMap separates a program's top level from the body of its map.
const startOfMap = "\n-- map\n"

// sampleRow is the row of a generated program, as Lua. In lua5.1, rowOrder overrides pairs to give its column order.
const (
	sampleRow = `row = { id = "7", name = "Ann", note = "" } `
	rowOrder  = `local after, plain = { id = "name", name = "note" }, pairs
		local function step(r, k) k = k == nil and "id" or after[k] return k, r[k] end
		function pairs(t) if rawequal(t, row) then return step, t end return plain(t) end
	`
)

// A record is a row with no header, as in JSON Lines.
type record struct{ *lua.Row }

func (r record) Len() int                     { return len(r.Fields) }
func (r record) At(i int) (string, lua.Field) { return r.Header.Names[i], r.Fields[i] }

func (r record) Field(name string) (lua.Field, error) {
	if i := slices.Index(r.Header.Names, name); i >= 0 {
		return r.Fields[i], nil
	}
	return lua.Field{}, nil
}

// runInAllModes runs a program at the top level, and as the body of map with the optimiser on and off.
func runInAllModes(t *testing.T, program string) map[string]string {
	mapper := wrapInMap(program)
	if topLevelSource, body, ok := strings.Cut(program, startOfMap); ok {
		mapper = topLevelSource + "\n\n" + wrapInMap(body)
	}
	rows := buildCSVRows("id,name,note", "7,Ann,")
	outputs := map[string]string{}
	runInMode := func(mode string, config Config, rows ...*lua.Row) {
		host := &recordingHost{}
		config.Lua51Numbers = true
		vm, err := startScript(t, config, host)
		for i := 0; err == nil && i < len(rows); i++ { // the second row reuses the first row's pooled objects
			host.lines = nil
			err = vm.Map(rows[i])
		}
		outputs[mode] = host.formatOutput()
		if err != nil {
			outputs[mode] += "error: " + diag.Render(err)
		}
	}
	runInMode("at the top level", Config{Source: sampleRow + program})
	runInMode("in map", Config{Source: mapper}, rows[0], rows[0])
	runInMode("in map, not optimised", Config{Source: mapper, NoOptimise: true}, rows[0], rows[0])
	if strings.Contains(program, startOfMap) {
		runInMode("in map, with no header", Config{Source: mapper}, rows[0], &lua.Row{Record: record{rows[0]}})
	}
	return outputs
}

// TestLua51Cases runs programs, each of which reproduces a gopher-lua bug that package lua fixes. NAME.out is from Lua
// 5.1.5.
func TestLua51Cases(t *testing.T) {
	paths, _ := filepath.Glob("testdata/lua51/*.lua")
	if len(paths) == 0 {
		t.Fatal("no files match testdata/lua51/*.lua")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			program, err := os.ReadFile(path)
			expected, outErr := os.ReadFile(strings.TrimSuffix(path, ".lua") + ".out")
			if err != nil || outErr != nil {
				t.Fatalf("reading %s returned error %v, and its .out file error %v; expected nil", path, err, outErr)
			}
			for mode, actual := range runInAllModes(t, string(program)) {
				if actual != string(expected) {
					t.Errorf("output of %s %s:\n%s\nexpected:\n%s", path, mode, actual, expected)
				}
			}
		})
	}
}

// compareWithLua51 checks that generated programs print the same output as under lua5.1. They may not set globals.
func compareWithLua51(t *testing.T, batchSize int, generate func(*rand.Rand) string) {
	if _, err := exec.LookPath("lua5.1"); err != nil && os.Getenv("CI") == "true" {
		t.Fatal("lua5.1 is not installed, and CI=true forbids skipping")
	} else if err != nil {
		t.Skip("skipped: the reference interpreter lua5.1 is not installed")
	}
	if *programCount > 0 {
		batchSize = *programCount
	}
	const separator = "\n==== next program ====\n"
	programs := make([]string, batchSize)
	var batchSource strings.Builder
	batchSource.WriteString(sampleRow + rowOrder)
	for i := range programs {
		programs[i] = generate(rand.New(rand.NewPCG(*firstSeed+uint64(i), 0)))
		fmt.Fprintf(
			&batchSource,
			"print(pcall(assert(loadstring([=====[%s\n]=====], '=job.lua')))) io.write(%q)\n",
			programs[i],
			separator,
		)
	}
	cmd := exec.CommandContext(t.Context(), "lua5.1", "-")
	cmd.Stdin, cmd.Env = strings.NewReader(batchSource.String()), append(os.Environ(), "TZ=UTC", "LC_ALL=C")
	out, err := cmd.CombinedOutput()
	expectedOutputs := strings.Split(string(out), separator)
	if err != nil || len(expectedOutputs) != batchSize+1 {
		t.Fatalf("lua5.1 completed %d programs, error %v; expected %d; last output:\n%s",
			len(expectedOutputs)-1, err, batchSize, expectedOutputs[len(expectedOutputs)-1])
	}
	failureCount := 0
	for i, program := range programs {
		expected, hasSucceeded := strings.CutSuffix(expectedOutputs[i], "true\n")
		if !hasSucceeded {
			t.Fatalf("seed %d failed under lua5.1:\n%s\n%s", *firstSeed+uint64(i), program, expectedOutputs[i])
		}
		for mode, actual := range runInAllModes(t, program) {
			if actual != expected {
				t.Errorf(
					"seed %d, %s: %s\n%s",
					*firstSeed+uint64(i),
					mode,
					describeFirstDifference(actual, expected),
					program,
				)
				failureCount++
				break
			}
		}
		if failureCount == 3 {
			t.FailNow()
		}
	}
}

func describeFirstDifference(actual, expected string) string {
	actualLines, expectedLines := strings.Split(actual+"\n(end)", "\n"), strings.Split(expected+"\n(end)", "\n")
	i := 0
	for i < min(len(actualLines), len(expectedLines))-1 && actualLines[i] == expectedLines[i] {
		i++
	}
	return fmt.Sprintf("line %d of the output is %q, expected %q", i+1, actualLines[i], expectedLines[i])
}
