package script

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hferry/hferry/lua/diag"
)

func writeFile(t *testing.T, directory, name, contents string) string {
	path := filepath.Join(directory, name)
	if err := os.WriteFile(path, []byte(contents), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestLibrariesAreSearchedInOrderAndReadOnce(t *testing.T) {
	scriptDirectory, libraryDirectory := t.TempDir(), t.TempDir()
	writeFile(t, scriptDirectory, "a.lua", "script directory")
	writeFile(t, libraryDirectory, "a.lua", "shadowed")
	writeFile(t, libraryDirectory, "clean.lua", "library directory")
	s, err := Open(writeFile(t, scriptDirectory, "job.lua", ""), []string{libraryDirectory})
	if err != nil {
		t.Fatal(err)
	}
	for range 2 {
		for path, expected := range map[string]string{"a.lua": "script directory", "clean.lua": "library directory"} {
			if actual, err := s.ReadLibrary(path); string(actual) != expected {
				t.Errorf("ReadLibrary(%q) returned %q, error %v; expected %q", path, actual, err, expected)
			}
		}
		writeFile(t, scriptDirectory, "a.lua", "modified")
	}
	if library, err := s.FindLibrary("typed.lua"); !library.Bundled || len(s.ListRequiredLibraries()) != 2 {
		t.Errorf("FindLibrary(typed.lua): Bundled is %t, error %v, %d required libraries; expected true, nil and 2",
			library.Bundled, err, len(s.ListRequiredLibraries()))
	}
}

func TestOpenErrors(t *testing.T) {
	directory := t.TempDir()
	for name, expected := range map[string]string{
		"@unknown":                             "@copy-table",
		filepath.Join(directory, "absent.lua"): "no such file",
		writeFile(t, directory, "in.csv", ""):  `extension ".csv" indicates a data file`,
	} {
		if _, err := Open(name, nil); !strings.Contains(diag.Render(err), expected) {
			t.Errorf("Open(%q) returned error %v, expected %q", name, err, expected)
		}
	}
}
