package hbase

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hferry/hferry/engine/testsupport/testcluster"
)

func TestClockOffsetWithSkewedServers(t *testing.T) {
	const interval = 3 * time.Second
	const ms = time.Millisecond
	for _, test := range []struct {
		skews           []time.Duration
		isLocal, isDead bool
		maxDuration     time.Duration
	}{
		{skews: []time.Duration{0, 0}, isLocal: true},
		{skews: []time.Duration{time.Hour, time.Hour}, isLocal: true, maxDuration: interval},
		{skews: []time.Duration{-time.Minute}, isLocal: true, maxDuration: interval},
		{skews: []time.Duration{40 * ms, -900 * ms, 0}, maxDuration: interval + reportPollInterval},
		{skews: []time.Duration{-time.Hour, -time.Hour + 10*time.Second}, maxDuration: 10*time.Second + 100*ms},
		{skews: []time.Duration{ms, ms}, isDead: true, maxDuration: interval + reportGracePeriod + reportPollInterval},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			offset, err := measureClockOffset(t.Context(), func() (reports []serverReport, err error) {
				for i, skew := range test.skews {
					age := (time.Since(start) + time.Duration(i+1)*777*ms) % interval
					if test.isDead && i == 0 {
						age = time.Since(start) + time.Second
					}
					timestamp := time.Now().Add(skew - age)
					reports = append(reports, serverReport{fmt.Sprint(i), test.isLocal, timestamp, interval})
				}
				return reports, nil
			})
			elapsed := time.Since(start)
			if err != nil || elapsed > test.maxDuration {
				t.Fatalf(
					"%+v: measureClockOffset took %s, error %v; expected success within maxDuration",
					test,
					elapsed,
					err,
				)
			}
			for _, skew := range test.skews {
				if offset > skew || elapsed+offset < skew {
					t.Errorf("%+v: after %s, measured offset is %s, expected between %s and %s",
						test, elapsed, offset, skew-elapsed, skew)
				}
			}
		})
	}
}

func TestReadClockOnCluster(t *testing.T) {
	testCluster := testcluster.Start(t, testcluster.Options{})
	client := connectClient(t, testCluster, Config{})
	testCluster.Run(t, "create", "clock", "f")
	writeCell := func() int64 {
		testCluster.RunWithStdin(t, "k\tf:q\tv\n", "put", "clock")
		cells, err := client.Get(t.Context(), mustParseTableName(t, "clock"), []byte("k"))
		if err != nil {
			t.Fatal(err)
		}
		return cells[0].Timestamp
	}
	readAsRemote := func() (int64, error) {
		offset, err := measureClockOffset(t.Context(), func() ([]serverReport, error) {
			reports, err := client.fetchServerReports(t.Context())
			for i := range reports {
				reports[i].isLocal = false
			}
			return reports, err
		})
		t.Log("clock offset measurement error:", -offset)
		return time.Now().Add(offset).UnixMilli(), err
	}
	readAsLocal := func() (int64, error) { return client.ReadClock(t.Context()) }
	for _, readClock := range []func() (int64, error){readAsLocal, readAsRemote} {
		timestampBefore := writeCell()
		now, err := readClock()
		if timestampAfter := writeCell(); err != nil || now < timestampBefore || now > timestampAfter {
			t.Errorf(
				"ReadClock returned %d, error %v; expected a time between %d and %d",
				now,
				err,
				timestampBefore,
				timestampAfter,
			)
		}
	}
}
