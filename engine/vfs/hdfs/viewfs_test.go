package hdfs

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/hferry/hferry/engine/hadoopconf"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/lua/diag"
)

func TestViewFSPathsResolveThroughTheMountTable(t *testing.T) {
	fsys := newTestFS(t, hadoopconf.New(map[string]string{
		"fs.defaultFS":                              "viewfs://c",
		"fs.viewfs.mounttable.c.link./data":         "hdfs://one/warehouse/",
		"fs.viewfs.mounttable.c.link./data/v1.0":    "hdfs://two",
		"fs.viewfs.mounttable.c.linkFallback":       "hdfs://three/rest",
		"fs.viewfs.mounttable.strict.link./a":       "hdfs://one/a",
		"fs.viewfs.mounttable.strict.link./loop":    "viewfs://strict/loop",
		"fs.viewfs.mounttable.regex.linkRegex.^/.*": "hdfs://one/a",
	}))
	for url, expected := range map[string]string{
		"viewfs://c/data":          "hdfs://one/warehouse",
		"viewfs:///data/x":         "hdfs://one/warehouse/x",
		"viewfs:/data/v1.0/x":      "hdfs://two/x",
		"hdfs:///data/v1.0":        "hdfs://two/",
		"viewfs://c/database":      "hdfs://three/rest/database",
		"viewfs://c/data/../other": "hdfs://three/rest/other",
		"hdfs://one/data":          "hdfs://one/data",
		"viewfs://strict/b":        "has no mount point for /b",
		"viewfs://strict/loop":     "maps /loop to viewfs://strict/loop",
		"viewfs://regex/a":         "linkRegex mount points are unsupported",
	} {
		actual, err := fsys.ResolveURL(url)
		if err == nil && actual != expected || err != nil && !strings.Contains(diag.Render(err), expected) {
			t.Errorf("ResolveURL(%q) returned %q, error %v; expected %q", url, actual, err, expected)
		}
	}
}

func TestViewFSListsMountPointsAndFallback(t *testing.T) {
	fallback := t.TempDir()
	mounted := t.TempDir()
	requireNoError(t, os.MkdirAll(fallback+"/data/own", 0o700))
	fsys := newTestFS(t, hadoopconf.New(map[string]string{
		"fs.viewfs.mounttable.c.link./data/mounted": "file://" + mounted,
		"fs.viewfs.mounttable.c.link./deep/er/path": "file://" + mounted,
		"fs.viewfs.mounttable.c.linkFallback":       "file://" + fallback,
	}))
	requireNoError(t, vfs.WriteFile(fsys, "viewfs://c/data/mounted/file", nil))
	for directory, expected := range map[string][]string{
		"/": {"data", "deep"}, "/data": {"mounted", "own"}, "/deep": {"er"}, "/deep/er/path": {"file"},
	} {
		infos, err := fsys.List("viewfs://c" + directory)
		var names []string
		for _, info := range infos {
			names = append(names, info.Name())
		}
		if err != nil || !slices.Equal(names, expected) {
			t.Errorf("List(%q) returned %q, error %v; expected %q", directory, names, err, expected)
		}
	}
	if _, err := fsys.Stat("viewfs://c/deep/missing"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("Stat returned %v, expected %v", err, fs.ErrNotExist)
	}
}
