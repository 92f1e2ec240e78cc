package lookup

import (
	"errors"
	"os"
	"testing"

	"github.com/hferry/hferry/engine/cluster"
	"github.com/hferry/hferry/engine/input"
	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/engine/source/file"
	"github.com/hferry/hferry/engine/source/hfilescan"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/hfile"
)

func newLocalCache(t *testing.T) *Cache {
	return NewCache(t.Context(), newLocalInputs(), 1000, 1<<20)
}

func newLocalInputs() *input.Registry {
	providers := []*source.Provider{file.Provider, hfilescan.HFilesProvider}
	return input.NewRegistry(providers, source.Environment{Cluster: cluster.New(cluster.Options{})})
}

func TestRemoteCachesReadOneVersion(t *testing.T) {
	path := t.TempDir() + "/users.csv"
	driver := newLocalCache(t)
	loadInTask := func(contents string) error {
		if err := os.WriteFile(path, []byte(contents), 0o666); err != nil {
			t.Fatal(err)
		}
		task := newLocalCache(t)
		task.UseRemotePlans(driver.EncodePlan)
		_, err := task.Lookup(path, idOptions)
		return err
	}
	if err := loadInTask("id,name\n1,ada\n"); err != nil {
		t.Fatal(err)
	}
	if err := loadInTask("id,name\n1,grace\n"); !errors.Is(err, vfs.ErrChanged) {
		t.Errorf("Lookup of a modified file returned error %v, expected %v", err, vfs.ErrChanged)
	}
}

func TestSetClockEvaluatesTTLsAgain(t *testing.T) {
	directory := t.TempDir()
	if err := os.Mkdir(directory+"/f", 0o777); err != nil {
		t.Fatal(err)
	}
	output, err := os.Create(directory + "/f/0")
	if err != nil {
		t.Fatal(err)
	}
	writer, err := hfile.NewWriter(output, hfile.WriterOptions{Tags: true})
	if err != nil {
		t.Fatal(err)
	}
	ttlTag := []byte{0, 9, 8, 0, 0, 0, 0, 0, 0, 0, 100} // length, type, 100 ms
	cell := hfile.Cell{Row: []byte("k"), Family: []byte("f"), Timestamp: 1000, Type: hfile.Put, Tags: ttlTag}
	if err := errors.Join(writer.Append(&cell), writer.Close()); err != nil {
		t.Fatal(err)
	}
	_ = output.Close() // the read below fails if the data is incomplete
	cache := newLocalCache(t)
	if row, err := cache.Get("hfiles:"+directory, "k", false); err != nil || row == nil {
		t.Fatalf("Get before TTL expiry returned %v, error %v; expected a row", row, err)
	}
	if !cache.SetClock(2000) || cache.Size() != 0 {
		t.Errorf("SetClock did not evict the lookup: Size is %d, expected 0", cache.Size())
	}
	if row, err := cache.Get("hfiles:"+directory, "k", false); err != nil || row != nil {
		t.Errorf("Get after TTL expiry returned %v, error %v; expected nil", row, err)
	}
}
