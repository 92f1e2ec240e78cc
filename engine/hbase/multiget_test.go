package hbase

import (
	"fmt"
	"math"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hferry/hferry/engine/testsupport/testcluster"
	"github.com/hferry/hferry/hfile"
)

// fillEvenRows writes value to every second key of keyCount, and returns all keys in descending order.
func fillEvenRows(t *testing.T, client *Client, table TableName, keyCount int, value string) []string {
	keys := make([]string, keyCount)
	var puts []Mutation
	for i := range keys {
		key := fmt.Sprintf("k%04d", i)
		keys[keyCount-1-i] = key
		if i%2 == 0 {
			puts = append(puts, newPut(key, key+value))
		}
	}
	if err := client.Mutate(t.Context(), table, puts, new(atomic.Bool)); err != nil {
		t.Fatal(err)
	}
	return keys
}

func assertEvenRows(t *testing.T, keys []string, results []GetResult, value string) {
	t.Helper()
	for i, key := range keys {
		actual, expected := "", ""
		if key[len(key)-1]%2 == 0 {
			expected = key + value
		}
		for _, cell := range results[i].Row.DecodeCells() {
			actual += string(cell.Value)
		}
		if !results[i].IsFinal || results[i].Err != nil || actual != expected {
			t.Fatalf("key %s: value %.20q, IsFinal %v, error %v; expected %.20q",
				key, actual, results[i].IsFinal, results[i].Err, expected)
		}
	}
}

func TestGetRows(t *testing.T) {
	testCluster, proxy := testcluster.Start(t, testcluster.Options{}), testcluster.NewProxy(t)
	client := connectClient(t, testCluster, Config{Dial: proxy.Dial})
	table := mustParseTableName(t, "multiget")
	testCluster.Run(t, "create", table.Name, "f,VERSIONS=3", "--splits=k0100,k0150,k0200,k1000")
	keys := fillEvenRows(t, client, table, 2000, "")

	t.Run("split, move and dropped reply", func(t *testing.T) {
		testCluster.Run(t, "split", table.Name, "k0500") // the client's region locations are now stale
		testCluster.Run(t, "move", table.Name, "k0120")
		proxy.Drop("Multi", 3, testcluster.DropReply)
		assertEvenRows(t, keys, client.GetRows(t.Context(), table, keys, 1, math.MaxInt), "")
		if proxy.DroppedCount() != 1 || proxy.CallCount("Get") != 0 {
			t.Errorf("proxy counted %d dropped replies and %d Get calls, expected 1 and 0",
				proxy.DroppedCount(), proxy.CallCount("Get"))
		}
	})

	t.Run("maxBytes", func(t *testing.T) {
		const maxBytes = 20_000
		finalCount, totalBytes := 0, 0
		for _, result := range client.GetRows(t.Context(), table, keys, 1, maxBytes) {
			totalBytes += result.Row.ByteCount()
			if result.IsFinal {
				finalCount++
			}
		}
		if finalCount == 0 || finalCount == len(keys) || totalBytes > maxBytes {
			t.Errorf("GetRows returned %d final results of %d bytes, expected a proper subset of at most %d bytes",
				finalCount, totalBytes, maxBytes)
		}
	})

	t.Run("versions, tags and invalid keys", func(t *testing.T) {
		testCluster.RunWithStdin(t, "v\tf:q\t5\told\nv\tf:q\t6\tnew\n", "put", table.Name)
		expiringPut := newPut("v", "tagged")
		expiringPut.TTL = math.MaxInt64 / 2
		if err := client.Mutate(t.Context(), table, []Mutation{expiringPut}, new(atomic.Bool)); err != nil {
			t.Fatal(err)
		}
		mixedKeys := []string{"v", "", strings.Repeat("k", hfile.MaxRowLength+1), "k0002"}
		for i, result := range client.GetRows(t.Context(), table, mixedKeys, math.MaxInt32, math.MaxInt) {
			expected, err := client.GetVersions(t.Context(), table, []byte(mixedKeys[i]), math.MaxInt32)
			if i == 0 && (len(expected) != 3 || len(expected[2].Tags) == 0) {
				t.Errorf("GetVersions returned %v, expected 3 versions and a TTL tag", expected)
			}
			if actual := result.Row.DecodeCells(); err != nil || !result.IsFinal ||
				!reflect.DeepEqual(actual, expected) {
				t.Errorf("key %d: GetRows returned cells %v, IsFinal %t; expected %v from GetVersions (error %v)",
					i, actual, result.IsFinal, expected, err)
			}
		}
	})

	t.Run("disabled table", func(t *testing.T) {
		testCluster.Run(t, "disable", table.Name)
		requireError(t, client.GetRows(t.Context(), table, keys[:2], 1, math.MaxInt)[1].Err, ErrDisabled)
		testCluster.Run(t, "drop", table.Name)
	})
}

func TestGetRowsUnderServerLimits(t *testing.T) {
	options := testcluster.Options{Quotas: true, Settings: []string{"hbase.server.scanner.max.result.size=50000"}}
	testCluster, proxy := testcluster.Start(t, options), testcluster.NewProxy(t)
	defer testCluster.Stop()
	client := connectClient(t, testCluster, Config{Dial: proxy.Dial})
	table := mustParseTableName(t, "multiget")
	testCluster.Run(t, "create", table.Name, "f", "--splits=k0050")
	value := strings.Repeat("x", 10_000)
	keys := fillEvenRows(t, client, table, 120, value)

	proxy.SetPolicy(nil)
	assertEvenRows(t, keys, client.GetRows(t.Context(), table, keys, 1, math.MaxInt), value)
	if callCount := proxy.CallCount("Multi"); callCount < 6 {
		t.Errorf("GetRows sent %d Multi calls, expected at least 6 because of MultiActionResultTooLarge", callCount)
	}

	testCluster.Run(t, "create", "throttled", "f")
	table = mustParseTableName(t, "throttled")
	keys = fillEvenRows(t, client, table, maxConcurrentCalls*maxGetsPerCall, "")
	testCluster.Run(t, "throttle", table.Name, "READ_NUMBER", "150")
	proxy.SetPolicy(nil)
	assertEvenRows(t, keys, client.GetRows(t.Context(), table, keys, 1, math.MaxInt), "")
	if callCount := proxy.CallCount("Multi"); callCount <= maxConcurrentCalls {
		t.Errorf(
			"GetRows sent %d Multi calls, expected more than %d because of throttling",
			callCount,
			maxConcurrentCalls,
		)
	}
}
