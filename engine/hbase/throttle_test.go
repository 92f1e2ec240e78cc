package hbase

import (
	"fmt"
	"math"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hferry/hferry/engine/testsupport/testcluster"
)

func newThrottleError(interval string) error {
	return newRemoteError("server", "quotas.RpcThrottlingException", "number of requests exceeded - wait "+interval)
}

func TestParseWaitInterval(t *testing.T) {
	for text, expected := range map[string]time.Duration{
		"7ms":                    7 * time.Millisecond,
		"0.50sec":                500 * time.Millisecond,
		"2hrs, 1min, 3sec, 40ms": 2*time.Hour + time.Minute + 3040*time.Millisecond,
	} {
		if actual := parseWaitInterval(newThrottleError(text)); actual != expected {
			t.Errorf("parseWaitInterval(%q) = %s, expected %s", text, actual, expected)
		}
	}
}

func TestRetryWaitsForALongQuotaPeriod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := &Client{config: Config{RetryTimeout: time.Minute}}
		start, attemptCount := time.Now(), 0
		err := client.retryOnTable(t.Context(), mustParseTableName(t, "t"), func() error {
			attemptCount++
			if time.Since(start) < time.Hour {
				return newThrottleError("1hr, 0ms")
			}
			return nil
		})
		if err != nil || attemptCount != 2 {
			t.Errorf("retryOnTable returned %v after %d attempts, expected success after 2", err, attemptCount)
		}
		err = client.retryOnTable(t.Context(), mustParseTableName(t, "t"), func() error {
			return newThrottleError("1sec, 0ms")
		})
		requireError(t, err, nil, "gave up", "RpcThrottlingException")
	})
}

func TestBatchLimitAdapts(t *testing.T) {
	var limit batchLimit
	for _, step := range []struct {
		batchSize int
		err       error
		expected  int
	}{
		{4000, nil, math.MaxInt},
		{4000, newThrottleError("1ms"), 2000},
		{4000, newThrottleError("1ms"), 2000}, // a concurrent call
		{10, nil, 2000},
		{2000, nil, 2251},
		{1, newThrottleError("1ms"), 1},
		{1, nil, 2},
	} {
		limit.update(step.batchSize, step.err)
		if actual := limit.get(); actual != step.expected {
			t.Fatalf("%+v: batchLimit.get() = %d, expected %d", step, actual, step.expected)
		}
	}
}

func TestCutBatchDoesNotSplitRows(t *testing.T) {
	mutations := []Mutation{
		newPut("a", ""), newPut("a", ""), newPut("b", ""), newPut("b", ""), newPut("c", ""), newPut("x", ""),
	}
	for _, test := range []struct{ maxMutations, maxRows, mutationCount, rowCount int }{
		{1, 9, 2, 1}, {3, 9, 4, 2}, {9, 2, 4, 2}, {9, 9, 5, 3},
	} {
		mutationCount, rowCount := cutBatch(mutations, Region{End: []byte("m")}, test.maxMutations, test.maxRows)
		if mutationCount != test.mutationCount || rowCount != test.rowCount {
			t.Errorf("%+v: cutBatch returned %d mutations of %d rows, expected %d of %d",
				test, mutationCount, rowCount, test.mutationCount, test.rowCount)
		}
	}
}

func TestRowLimiterRate(t *testing.T) {
	for _, rowsPerSecond := range []float64{0.5, 1000} {
		synctest.Test(t, func(t *testing.T) {
			limiter, start := NewRowLimiter(rowsPerSecond), time.Now()
			if err := limiter.waitForRows(t.Context(), limiter.maxRowsPerCall()+int(10*rowsPerSecond)); err != nil {
				t.Fatal(err)
			}
			if elapsed := time.Since(start).Round(time.Millisecond); elapsed != 10*time.Second {
				t.Errorf("%g rows per second: took %s of simulated time, expected 10s", rowsPerSecond, elapsed)
			}
		})
	}
}

func TestRowLimiterBoundsCalls(t *testing.T) {
	testCluster, proxy := testcluster.Start(t, testcluster.Options{}), testcluster.NewProxy(t)
	client := connectClient(t, testCluster, Config{Dial: proxy.Dial, RowLimiter: NewRowLimiter(1000)})
	testCluster.Run(t, "create", "limited", "f")
	var mutations []Mutation
	for i := range 300 {
		mutations = append(mutations, newPut(fmt.Sprintf("%03d", i), "v"))
	}
	if err := client.Mutate(t.Context(), mustParseTableName(t, "limited"), mutations, new(atomic.Bool)); err != nil {
		t.Fatal(err)
	}
	if callCount := proxy.CallCount("Multi"); callCount != 3 {
		t.Errorf("Mutate sent %d Multi calls, expected 3 of 100 rows", callCount)
	}
	proxy.SetPolicy(nil)
	cells, err := dumpTable(t, client, mustParseTableName(t, "limited"), Scan{Ranges: AllRows()})
	if err != nil || strings.Count(cells, "\n") != len(mutations) || proxy.CallCount("Scan") < 4 {
		t.Errorf(
			"scan returned %d cells in %d Scan calls, error %v; expected 300 in at least 4",
			strings.Count(cells, "\n"),
			proxy.CallCount("Scan"),
			err,
		)
	}
}
