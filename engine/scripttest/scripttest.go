// Package scripttest runs *_test.lua files, and implements their `testing` module.
//
// A script under test goes through the mapper and the sorter of a real job, and its stubs are temporary files
// that the real sources read. A test therefore has the same freezing, parsing, filters, overwrites and deletes as a
// job.
package scripttest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/hferry/hferry/engine/cluster"
	"github.com/hferry/hferry/engine/input"
	"github.com/hferry/hferry/engine/lookup"
	"github.com/hferry/hferry/engine/registry"
	"github.com/hferry/hferry/engine/script"
	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib"
)

const (
	testFileSuffix = "_test.lua"
	// defaultTimestamp is the job timestamp if a test omits the option now: 2024-01-01T00:00:00Z.
	defaultTimestamp = 1_704_067_200_000
	memoryBytes      = 256 << 20
)

// A Result is the outcome of one test. An error outside any test produces a Result with an empty Name.
type Result struct {
	File, Name string
	Failure    string   // empty if the test passed
	Log        []string // the log lines of the test and of the scripts that it ran
}

// FindTestFiles returns the test files of paths, and searches directories recursively.
func FindTestFiles(paths []string) (testPaths []string, err error) {
	for _, root := range paths {
		info, err := os.Stat(root)
		if err != nil {
			return nil, diag.Errorf("%s: %w", root, errors.Unwrap(err)).
				WithHint("name a *%s file, or a directory that contains such files", testFileSuffix)
		}
		previousCount := len(testPaths)
		if info.IsDir() {
			err = fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
				switch {
				case err != nil:
					return fmt.Errorf("%s: %w", root, err)
				case entry.IsDir() && path != "." && strings.HasPrefix(entry.Name(), "."):
					return fs.SkipDir
				case !entry.IsDir() && strings.HasSuffix(path, testFileSuffix):
					testPaths = append(testPaths, filepath.Join(root, path))
				}
				return nil
			})
		} else if test := findTestForScript(root); test != "" {
			testPaths = append(testPaths, test)
		}
		if err != nil {
			return nil, err
		}
		if len(testPaths) == previousCount {
			return nil, diag.Errorf("%s: no tests found", root).
				WithHint("the tests of NAME.lua go in NAME%s; `hferry doc testing` shows one", testFileSuffix)
		}
	}
	return testPaths, nil
}

// findTestForScript returns path if it is a test file, else the test file of that script, or "".
func findTestForScript(path string) string {
	if strings.HasSuffix(path, testFileSuffix) {
		return path
	}
	test := strings.TrimSuffix(path, ".lua") + testFileSuffix
	if _, err := os.Stat(test); err != nil {
		return ""
	}
	return test
}

// RunFile runs a test file, and calls report after each test.
func RunFile(ctx context.Context, path string, libraryDirs []string, report func(Result)) {
	c := cluster.New(cluster.Options{})
	defer c.Close()
	inputs := registry.NewInputs(c, nil)
	t := &testFile{ctx: ctx, path: path, libraryDirs: libraryDirs, inputs: inputs, report: report}
	t.stubReader = &stubReader{cache: lookup.NewCache(ctx, inputs, defaultTimestamp, memoryBytes), file: t}
	if err := t.runTests(); err != nil {
		t.Report("", diag.Render(err))
	}
}

// A testFile is the stdlib.Host and the stdlib.Tester of a test file's VM.
type testFile struct {
	*stubReader
	ctx         context.Context
	path        string
	libraryDirs []string
	inputs      *input.Registry
	report      func(Result)

	testCount int
	log       []string
}

func (t *testFile) runTests() error {
	source, err := script.Open(t.path, t.libraryDirs)
	if err != nil {
		return err
	}
	options := script.Options{Timestamp: defaultTimestamp, Sequential: new(true)}
	if _, err := source.Start(t.ctx, options, t); err != nil {
		return err
	}
	if t.testCount == 0 {
		return diag.Errorf("%s: no tests found", t.path).
			WithHint("call testing.test(name, function() ... end)")
	}
	return nil
}

// resolvePath resolves the path in argument against the directory of the test file.
func (t *testFile) resolvePath(argument string) string {
	prefix := ""
	if provider := t.inputs.FindProvider(argument); provider.TakesPath {
		prefix = provider.Prefix
	}
	path := strings.TrimPrefix(argument, prefix)
	if filepath.IsAbs(path) || strings.HasPrefix(path, "@") {
		return argument
	}
	return prefix + filepath.Join(filepath.Dir(t.path), path)
}

// Report implements stdlib.Tester.
func (t *testFile) Report(name, failure string) {
	t.report(Result{File: t.path, Name: name, Failure: failure, Log: t.log})
	t.testCount = t.testCount + 1
	t.log = nil
}

var errNotAJob = diag.Errorf("put, delete and emit are unavailable in a test file").
	WithHint("run a script with testing.run")

func (*testFile) Mutate(*stdlib.Mutation) error { return errNotAJob }
func (*testFile) Emit([]lua.Field) error        { return errNotAJob }
func (*testFile) Count(string, float64)         {}
func (t *testFile) Log(line string)             { t.log = append(t.log, strings.Clone(line)) }
func (*testFile) Stage(string, int64)           {}
func (*testFile) Advance(int64)                 {}
