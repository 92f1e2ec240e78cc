package scripttest_test

import (
	"testing"

	"github.com/hferry/hferry/engine/scripttest"
)

func runTestDirectory(t *testing.T, dir string) {
	paths, err := scripttest.FindTestFiles([]string{dir})
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range paths {
		t.Run(path, func(t *testing.T) {
			scripttest.RunFile(t.Context(), path, nil, func(result scripttest.Result) {
				if result.Failure != "" {
					t.Errorf("Lua test %q failed:\n%s", result.Name, result.Failure)
				}
			})
		})
	}
}

func TestBundledScripts(t *testing.T) { runTestDirectory(t, "../../scripts") }

func TestTestingModule(t *testing.T) { runTestDirectory(t, "testdata") }
