package main

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// allowedImports lists the top-level directories that each one may import. Tests are exempt.
var allowedImports = map[string][]string{
	"hfile":   {},
	"lua":     {},
	"scripts": {},
	"stdlib":  {"hfile", "lua"},
	"engine":  {"hfile", "lua", "scripts", "stdlib"},
	"cmd":     {"hfile", "lua", "scripts", "stdlib", "engine"},
}

func TestImportLayering(t *testing.T) {
	root, checkedCount := os.DirFS("../.."), 0
	err := fs.WalkDir(root, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		directory, _, _ := strings.Cut(path, "/")
		allowed, found := allowedImports[directory]
		if !found {
			t.Errorf("the top-level directory of %s is not a key of allowedImports", path)
		}
		file, err := parser.ParseFile(token.NewFileSet(), "../../"+path, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			relativePath, isInModule := strings.CutPrefix(imported, "github.com/hferry/hferry/")
			target, _, _ := strings.Cut(relativePath, "/")
			if imported == "C" || isInModule && target != directory && !slices.Contains(allowed, target) {
				t.Errorf("%s imports %q, expected no cgo and only the project directories %q", path, imported, allowed)
			}
			checkedCount++
		}
		return nil
	})
	if err != nil || checkedCount == 0 {
		t.Fatalf("checked %d imports, error %v; expected at least 1 import and no error", checkedCount, err)
	}
}
