package parquet

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // for machines with no zone database

	"github.com/hferry/hferry/lua/diag"
)

const (
	// firstGregorianDay is 1582-10-15, in days since 1970. Java's hybrid calendar is Julian before it.
	firstGregorianDay = -141427
	// firstZoneRuleDay is 1900-01-01. Before it, java.util.TimeZone applies a zone's current standard offset.
	firstZoneRuleDay = -25567
)

// A timeEncoding describes how a file's times deviate from the proleptic Gregorian calendar and from UTC.
type timeEncoding struct {
	hybridDates, hybridTimestamps, hybridInt96 bool
	// isHive indicates that an INT96 is a local time in zoneID that was converted to UTC. Spark's is an instant.
	isHive bool
	// legacyOffsets indicates that Hive converted with java.util.TimeZone instead of java.time.
	legacyOffsets bool
	zoneID        string
}

// parseTimeEncoding reads the footer's key-value metadata as Spark's DataSourceUtils and Hive's
// DataWritableReadSupport do.
func parseTimeEncoding(keys map[string]string, schemaName, createdBy string) timeEncoding {
	hasKey := func(name string) bool {
		_, ok := keys[name]
		return ok
	}
	isJava := strings.HasPrefix(createdBy, "parquet-mr")
	const sparkKeyPrefix = "org.apache.spark."
	switch {
	case hasKey("writer.time.zone") || hasKey("writer.date.proleptic"):
		return timeEncoding{
			isHive: true, hybridInt96: true, zoneID: keys["writer.time.zone"],
			hybridDates:   strings.EqualFold(keys["writer.date.proleptic"], "false"),
			legacyOffsets: strings.EqualFold(keys["writer.zone.conversion.legacy"], "true"),
		}
	case isJava && schemaName == "hive_schema": // older than Hive 3.1.2, which added the keys
		return timeEncoding{isHive: true, hybridDates: true, hybridInt96: true}
	}
	version := keys[sparkKeyPrefix+"version"]
	if version == "" && isJava && hasKey(sparkKeyPrefix+"sql.parquet.row.metadata") {
		version = "2.4.0" // or older, since later releases record their version
	}
	isBefore := func(release string) bool { return version != "" && version < release }
	isHybrid := isBefore("3.0.0") || hasKey(sparkKeyPrefix+"legacyDateTime")
	return timeEncoding{
		hybridDates: isHybrid, hybridTimestamps: isHybrid, zoneID: keys[sparkKeyPrefix+"timeZone"],
		hybridInt96: isBefore("3.1.0") || hasKey(sparkKeyPrefix+"legacyINT96"),
	}
}

// rebaseDay returns the proleptic Gregorian day that has the same year, month and day as a day of the hybrid calendar.
// As in Spark and Hive, a Julian February 29 that the Gregorian calendar lacks becomes March 1.
func rebaseDay(day int64) int64 {
	if day >= firstGregorianDay {
		return day
	}
	const julianMarchOfYear0, daysPerCycle = -719470, 4*365 + 1
	cycle, dayOfCycle := divideFloor(day-julianMarchOfYear0, daysPerCycle)
	yearOfCycle := min(dayOfCycle/365, 3)
	march := time.Date(int(4*cycle+yearOfCycle), time.March, 1, 0, 0, 0, 0, time.UTC)
	return march.Unix()/secondsPerDay + dayOfCycle - 365*yearOfCycle
}

// rebaseSecond is rebaseDay for seconds since 1970.
func rebaseSecond(second int64) int64 {
	day, secondOfDay := divideFloor(second, secondsPerDay)
	return rebaseDay(day)*secondsPerDay + secondOfDay
}

func divideFloor(dividend, divisor int64) (quotient, remainder int64) {
	quotient = dividend / divisor
	remainder = dividend % divisor
	if remainder < 0 {
		return quotient - 1, remainder + divisor
	}
	return quotient, remainder
}

// A rebaser maps a stored timestamp to the writer's original timestamp. Both are in seconds since 1970.
type rebaser func(second int64) int64

// newRebaser returns the rebaser for the timestamps that are stored in the hybrid calendar.
func (e timeEncoding) newRebaser() (rebaser, error) {
	zone, err := loadJavaZone(cmp.Or(e.zoneID, "UTC"))
	if err != nil {
		return nil, diag.Errorf("the footer names the unknown time zone %.60q, so its timestamps can't be converted",
			e.zoneID).
			WithHint("write the file again with a zone such as Europe/Paris, or do not read this column")
	}
	getOffset := func(second int64) int64 {
		_, offset := time.Unix(second, 0).In(zone).Zone()
		return int64(offset)
	}
	const january2037, july2037 = 2114380800, 2130019200
	standardOffset := min(getOffset(january2037), getOffset(july2037))
	return func(second int64) int64 {
		isBeforeRules := second < firstZoneRuleDay*secondsPerDay
		switch {
		case e.isHive && e.legacyOffsets && isBeforeRules:
			return rebaseSecond(second + standardOffset)
		case e.isHive:
			second = rebaseSecond(second)
			return second + getOffset(second)
		case isBeforeRules:
			local := rebaseSecond(second + standardOffset)
			return local - getOffset(local-getOffset(local))
		}
		return second
	}, nil
}

var javaOffset = regexp.MustCompile(`^(?:GMT|UTC|UT)?([+-])(\d\d?)(?::?(\d\d))?$`)

// javaZoneAliases are the IDs that Java accepts but the IANA time zone database does not define.
var javaZoneAliases = map[string]string{
	"Z": "UTC", "UT": "UTC", "AET": "Australia/Sydney", "BET": "America/Sao_Paulo", "CST": "America/Chicago",
	"CTT": "Asia/Shanghai", "ECT": "Europe/Paris", "IST": "Asia/Kolkata", "JST": "Asia/Tokyo",
	"PST": "America/Los_Angeles",
}

// loadJavaZone resolves the ID of a java.time.ZoneId.
func loadJavaZone(id string) (*time.Location, error) {
	if match := javaOffset.FindStringSubmatch(id); match != nil {
		hours, _ := strconv.Atoi(match[1] + match[2])
		minutes, _ := strconv.Atoi(match[1] + cmp.Or(match[3], "0"))
		return time.FixedZone(id, hours*3600+minutes*60), nil
	}
	if id == "Local" {
		return nil, fmt.Errorf("unknown time zone %q", id)
	}
	return time.LoadLocation(cmp.Or(javaZoneAliases[id], id))
}
