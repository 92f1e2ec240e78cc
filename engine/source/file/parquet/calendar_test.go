package parquet

import (
	"encoding/binary"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v15/parquet"
	"github.com/apache/arrow/go/v15/parquet/schema"

	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/lua/diag"
)

func TestRebaseDayKeepsTheJulianDate(t *testing.T) {
	day := int64(-719164) // Julian 0001-01-01
	for year := 1; day < firstGregorianDay; year++ {
		for month, length := range []int{31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31} {
			if month == 1 && year%4 == 0 {
				length++
			}
			for i := 1; i <= length && day < firstGregorianDay; i++ {
				expected := time.Date(year, time.Month(month+1), i, 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay
				if actual := rebaseDay(day); actual != expected {
					t.Fatalf("rebaseDay(%d) = %d, expected %d", day, actual, expected)
				}
				day++
			}
		}
	}
	if actual := rebaseDay(firstGregorianDay); actual != firstGregorianDay {
		t.Errorf("rebaseDay(firstGregorianDay) = %d, expected firstGregorianDay", actual)
	}
}

func TestFooterKeysSelectCalendarAndZone(t *testing.T) {
	const (
		year1     = -719164 * secondsPerDay // Julian 0001-01-01
		modern    = 1710007200              // 2024-03-09T18:00:00Z
		spark     = "org.apache.spark."
		unchanged = "'0000-12-30' '0000-12-30T00:00:00Z' '0000-12-30T00:00:00'"
		rebased   = "'0001-01-01' '0001-01-01T00:00:00Z' '0001-01-01T00:00:00'"
	)
	fields := []schema.Node{
		newPrimitiveNode("day", required, schema.DateLogicalType{}, types.Int32, -1),
		newPrimitiveNode(
			"instant",
			required,
			schema.NewTimestampLogicalType(true, schema.TimeUnitMicros),
			types.Int64,
			-1,
		),
		newPrimitiveNode("int96", required, schema.NoLogicalType{}, types.Int96, -1),
	}
	buildTimeFile := func(second int64, keys string) singleFileFS {
		day, secondOfDay := divideFloor(second, secondsPerDay)
		var int96 parquet.Int96
		binary.LittleEndian.PutUint64(int96[:], uint64(secondOfDay*nanosPerSecond))
		binary.LittleEndian.PutUint32(int96[8:], uint32(day+julianDayOf1970))
		columns := []chunkWriter{newFlatChunk(int32(day)), newFlatChunk(second * 1e6), newFlatChunk(int96)}
		return buildWithKeys(t, strings.Fields(keys), fields, [][]chunkWriter{columns})
	}
	for _, c := range []struct {
		second         int64
		keys, expected string
	}{
		{year1, "", unchanged},
		{year1, spark + "version=3.3.2", unchanged},
		{year1, spark + "version=2.4.8", rebased},
		{year1, spark + "version=3.0.1", "'0000-12-30' '0000-12-30T00:00:00Z' '0001-01-01T00:00:00'"},
		{year1, spark + "version=3.3.2 " + spark + "legacyDateTime= " + spark + "legacyINT96=", rebased},
		// Midnight in Los Angeles is -08:00 to java.util.TimeZone, and -07:52:58 to java.time.
		{year1 + 8*3600, spark + "version=2.4.8 " + spark + "timeZone=America/Los_Angeles",
			"'0001-01-01' '0001-01-01T07:52:58Z' '0001-01-01T07:52:58'"},
		{modern, spark + "version=2.4.8 " + spark + "timeZone=Asia/Shanghai",
			"'2024-03-09' '2024-03-09T18:00:00Z' '2024-03-09T18:00:00'"},
		{modern, "writer.time.zone=Asia/Shanghai", "'2024-03-09' '2024-03-09T18:00:00Z' '2024-03-10T02:00:00'"},
		{modern, "writer.time.zone=GMT-03:30", "'2024-03-09' '2024-03-09T18:00:00Z' '2024-03-09T14:30:00'"},
		{year1, "writer.time.zone=UTC writer.date.proleptic=false",
			"'0001-01-01' '0000-12-30T00:00:00Z' '0001-01-01T00:00:00'"},
		{year1, "writer.time.zone=PRC writer.date.proleptic=true writer.zone.conversion.legacy=true",
			"'0000-12-30' '0000-12-30T00:00:00Z' '0001-01-01T08:00:00'"},
	} {
		t.Run(
			c.keys,
			func(t *testing.T) { assertRows(t, buildTimeFile(c.second, c.keys), source.Options{}, c.expected) },
		)
	}
	unknownZone := buildTimeFile(modern, "writer.time.zone=Mars/Olympus")
	_, err := readAll(unknownZone, source.Options{})
	if err == nil || !strings.Contains(diag.Render(err), "Mars/Olympus") {
		t.Errorf("readAll returned %v, expected an error that names zone Mars/Olympus", err)
	}
	assertRows(t, unknownZone, source.Options{ReferencedColumns: []string{"day"}}, "'2024-03-09' nil nil")
}
