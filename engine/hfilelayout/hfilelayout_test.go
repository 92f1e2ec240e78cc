package hfilelayout

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hferry/hferry/engine/vfs/localfs"
)

func TestIsMetadata(t *testing.T) {
	storeFile := strings.Repeat("a", 32)
	for path, expected := range map[string]bool{
		"_SUCCESS":                         true,
		"_logs/history/job.xml":            true,
		JournalDirectory + "/" + storeFile: true,
		"f/" + storeFile:                   false,
		"_family/" + storeFile:             false,
		"_table/f/" + storeFile:            false,
	} {
		directory := t.TempDir()
		file := filepath.Join(directory, path)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, nil, 0o600)); err != nil {
			t.Fatal(err)
		}
		entries, err := localfs.FS{}.List(directory)
		if err != nil {
			t.Fatal(err)
		}
		if actual, err := IsMetadata(localfs.FS{}, directory, entries[0]); err != nil || actual != expected {
			t.Errorf("IsMetadata(%q) returned %t, error %v; expected %t", path, actual, err, expected)
		}
	}
}
