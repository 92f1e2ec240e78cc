package vfs_test

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/hferry/hferry/engine/testsupport/memfs"
	"github.com/hferry/hferry/engine/testsupport/vfstest"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/engine/vfs/localfs"
	"github.com/hferry/hferry/lua/diag"
)

// An objectStore hides the methods of vfs.FS that vfs.Store lacks.
type objectStore struct{ vfs.Store }

func (objectStore) GetCapabilities(string) vfs.Capabilities { return vfs.Capabilities{Shared: true} }

func newRouter() *vfs.Router {
	return vfs.NewRouter([]vfs.Driver{
		localfs.Driver,
		{Schemes: []string{"mem"}, New: func(vfs.Environment) vfs.Store { return memfs.New() }},
		{Schemes: []string{"object"}, New: func(vfs.Environment) vfs.Store { return objectStore{memfs.New()} }},
	}, vfs.Environment{})
}

func TestRouterConformance(t *testing.T) {
	vfstest.TestConformance(t, newRouter(), "file:"+t.TempDir())
	vfstest.TestConformance(t, newRouter(), "mem://host/")
}

func TestRouterRejectsInvalidURLs(t *testing.T) {
	for url, expected := range map[string]string{
		"s3a://bucket/a": "stat s3a://bucket/a: s3a:// is not supported", "file://host/a": "three slashes",
	} {
		_, err := newRouter().Stat(url)
		if !strings.Contains(diag.Render(err), expected) || errors.Is(err, fs.ErrNotExist) {
			t.Errorf("Stat(%q) returned %v, expected %q", url, err, expected)
		}
		if actual := newRouter().GetCapabilities(url); actual != (vfs.Capabilities{}) {
			t.Errorf("GetCapabilities(%q) = %+v, expected the zero value", url, actual)
		}
	}
}

func TestRouterServesAStoreWithoutRename(t *testing.T) {
	router := newRouter()
	requireNoError(t, router.MkdirAll("object://bucket/", 0o700))
	requireNoError(t, vfs.WriteFile(router, "object://bucket/a", []byte("data")))
	if err := router.Rename("object://bucket/a", "object://bucket/b"); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("Rename within object:// returned %v, expected %v", err, errors.ErrUnsupported)
	}
	if err := router.Rename("object://bucket/a", "mem://host/a"); err == nil {
		t.Error("Rename from object:// to mem:// returned nil, expected an error")
	}
	if _, err := vfs.CreatePending(router, "object://bucket/b", vfs.PendingOptions{}); err == nil {
		t.Error("CreatePending on object:// returned nil, expected an error because AtomicRename is false")
	}
}

func TestIsSameFile(t *testing.T) {
	t.Chdir(t.TempDir())
	requireNoError(t, errors.Join(os.WriteFile("a", nil, 0o600), os.WriteFile("b", nil, 0o600), os.Link("a", "link")))
	for other, expected := range map[string]bool{"./a": true, "link": true, "b": false, "mem://host/a": false} {
		if actual := vfs.IsSameFile(newRouter(), "a", other); actual != expected {
			t.Errorf("IsSameFile(a, %s) = %t, expected %t", other, actual, expected)
		}
	}
}
