package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestInspect(t *testing.T) {
	validFile, err := os.ReadFile("../../hfile/testdata/snappy-diff.hfile")
	if err != nil {
		t.Fatal(err)
	}
	flipped := bytes.Clone(validFile)
	flipped[100] ^= 1
	dir := t.TempDir()
	for name, data := range map[string][]byte{"a": flipped, "b": validFile, "c": validFile[:900], "_SUCCESS": nil} {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, test := range []struct {
		path          string
		expectedError string
		expected      []string
	}{
		{dir + "/b", "", []string{"compression  SNAPPY", "encoding     DIFF", "family       fam",
			"KEY_VALUE_VERSION = ", "check        ok", "no errors"}},
		{dir, "2 of 3 files failed the check",
			[]string{"/a: damaged HFile: the block at offset 0 has a checksum mismatch", "check        ok",
				"/c: damaged HFile: no trailer"}},
	} {
		var out bytes.Buffer
		cmd := newInspectCommand()
		cmd.SetArgs([]string{test.path, "--metadata"})
		cmd.SetOut(&out)
		cmd.SetErr(&out)
		if err := cmd.ExecuteContext(t.Context()); (err == nil) != (test.expectedError == "") {
			t.Errorf("inspect %s returned error %v, expected %q", test.path, err, test.expectedError)
		}
		for _, expected := range append(test.expected, test.expectedError) {
			if !strings.Contains(out.String(), expected) {
				t.Errorf("the output of inspect does not contain %q:\n%s", expected, &out)
			}
		}
	}
}
