package lookup

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib"
)

var idOptions = stdlib.LookupOptions{KeyColumns: []string{"id"}}

func measureHeapBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestLookupIsSharedAndMemoryLimited(t *testing.T) {
	const rowCount = 1_000_000
	text := bytes.NewBufferString("id,name\n")
	for i := range rowCount {
		fmt.Fprintf(text, "%d,user %d\n", i, i)
	}
	path := filepath.Join(t.TempDir(), "users.csv")
	if err := os.WriteFile(path, text.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	inputs := newLocalInputs()
	sizeBefore := measureHeapBytes()
	cache := NewCache(t.Context(), inputs, 0, 64<<20)
	lookups := make([]stdlib.Lookup, 4)
	var workers sync.WaitGroup
	for i := range lookups {
		workers.Go(func() {
			var err error
			if lookups[i], err = cache.Lookup(path, idOptions); err != nil {
				t.Error(err)
			}
		})
	}
	workers.Wait()
	if t.Failed() {
		return
	}
	if retainedBytes := measureHeapBytes() - sizeBefore; retainedBytes > cache.Size()*5/4 {
		t.Errorf("the heap grew by %d bytes, expected at most 5/4 of Size (%d)", retainedBytes, cache.Size())
	}
	for _, users := range lookups {
		row, found := users.Find("999999")
		if users != lookups[0] || users.Len() != rowCount || !found || row.Fields[1].Text != "user 999999" {
			t.Errorf(
				"Lookup returned %d rows with last row %v, expected %d shared rows",
				users.Len(),
				row.Fields,
				rowCount,
			)
		}
	}
	_, err := NewCache(t.Context(), inputs, 0, 1<<20).Lookup(path, idOptions)
	if !strings.Contains(diag.Render(err), "raise --memory") {
		t.Errorf("Lookup above the memory limit returned error %v, expected the hint to raise --memory", err)
	}
}
