// Package scaffold generates an initial script for an input, and a test that the script passes.
package scaffold

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/engine/vfs/localfs"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib"
)

// A Request describes the input to generate a script for.
type Request struct {
	Files  vfs.FS
	Stdin  io.Reader
	Input  string       // a file, glob or directory, or "-"
	Flags  stdlib.Input // layout settings from the command line
	Script string       // output path; by default derived from Input
}

// A Result describes the generated files.
type Result struct {
	Script, Test string
	Name         string   // usable as a table name
	Notes        []string // inferred settings that the user should review
}

// Write creates the script and its test. It creates neither if one of them exists.
func Write(ctx context.Context, request Request) (Result, error) {
	result := Result{Script: request.Script}
	if result.Script == "" {
		result.Script = deriveName(request.Input) + ".lua"
	}
	stem, ok := strings.CutSuffix(result.Script, ".lua")
	if !ok || strings.HasSuffix(stem, "_test") {
		return result, diag.Errorf("%s: a script's name must end in .lua, and not in _test.lua", result.Script).
			WithHint("give one input, and then at most the name of the script")
	}
	result.Test = stem + "_test.lua"
	result.Name = deriveName(stem)
	inputSample, err := readSample(ctx, request)
	if err != nil {
		return result, err
	}
	rowKey, err := chooseKey(inputSample)
	if err != nil {
		return result, fmt.Errorf("%s: %w", request.Input, err)
	}
	result.Notes = append(inputSample.notes, rowKey.note)
	script := generateScript(inputSample, rowKey)
	test, err := generateTest(ctx, inputSample, rowKey, filepath.Base(result.Script), script)
	if err != nil {
		return result, err
	}
	if err := createFile(result.Script, script); err != nil {
		return result, err
	}
	if err := createFile(result.Test, test); err != nil {
		return result, errors.Join(err, os.Remove(result.Script))
	}
	return result, nil
}

var nonAlphanumericPattern = regexp.MustCompile(`[^A-Za-z0-9]+`)

// deriveName returns an identifier from the last element of input that is not a partition directory or a part file.
func deriveName(input string) string {
	for ; input != "." && input != "/"; input = path.Dir(input) {
		stem, _, _ := strings.Cut(path.Base(input), ".")
		name := strings.Trim(nonAlphanumericPattern.ReplaceAllString(stem, "_"), "_")
		if strings.HasSuffix(name, "_test") {
			return name + "_job" // hferry test would run the script as a test
		}
		if name != "" && !strings.Contains(stem, "=") && !strings.HasPrefix(stem, "part-") {
			return name
		}
	}
	return "job"
}

func createFile(path, contents string) error {
	file, err := localfs.FS{}.Create(path)
	if errors.Is(err, fs.ErrExist) {
		return diag.Errorf("%s: the file already exists, and was not overwritten", path).
			WithHint("give another name, as in `hferry new INPUT other.lua`")
	} else if err != nil {
		return err
	}
	_, err = io.WriteString(file, contents)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
