// Package calendar reads and writes dates and times, as milliseconds since 1970.
//
// Invalid or ambiguous text is an error. Nothing depends on the machine's zone
// or locale, and it needs no zone database. Layouts and zones are immutable and safe for concurrent use.
package calendar

import (
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // for machines with no zone database

	"github.com/hferry/hferry/lua/diag"
)

// LoadZone returns the time zone for name, which is UTC, an offset such as +05:30, or a name such as Europe/Paris.
func LoadZone(name string) (*time.Location, error) {
	if isUTC(name) {
		return time.UTC, nil
	}
	if s := (scanner{rest: name}); s.scanOffset() && s.rest == "" {
		return time.FixedZone("", s.offsetSeconds), nil
	}
	// Exclude the database's abbreviations, which are ambiguous, and the system time zone.
	if isZoneName(name) {
		if zone, ok := zoneCache.Load(name); ok {
			return zone.(*time.Location), nil
		}
		if zone, err := time.LoadLocation(name); err == nil {
			zoneCache.Store(strings.Clone(name), zone)
			return zone, nil
		}
	}
	return nil, diag.Errorf("unknown time zone %.60q", name).
		WithHint(`use "UTC", an offset such as "+05:30", or a name such as "America/New_York"`)
}

// zoneCache maps names to loaded zones. The database bounds it to a few hundred entries.
var zoneCache sync.Map

func isZoneName(name string) bool {
	return strings.Contains(name, "/") && 'A' <= name[0] && name[0] <= 'Z' && !strings.Contains(name, ".") &&
		!strings.Contains(name, "//")
}

func isUTC(name string) bool {
	return strings.EqualFold(name, "Z") || strings.EqualFold(name, "UTC") || strings.EqualFold(name, "GMT") ||
		strings.EqualFold(name, "UT")
}

// A DSTPolicy selects the UTC timestamp for a local time in a daylight saving time gap or overlap.
type DSTPolicy uint8

// The values of DSTPolicy.
const (
	RejectAmbiguous DSTPolicy = iota
	Earlier
	Later
)

const secondsPerDay = 24 * 60 * 60

const dstHint = "pass { dst = \"earlier\" } or { dst = \"later\" } after the zone"

// toUTC converts local, in seconds since 1970, to UTC. A non-empty abbreviation must be in use in zone at that time.
func toUTC(local int64, zone *time.Location, abbreviation string, policy DSTPolicy) (int64, error) {
	if zone == time.UTC && abbreviation == "" {
		return local, nil
	}
	// No offset is as large as a day, so every candidate uses an offset in effect within a day of local.
	var earliestInstant, latestInstant int64
	matchCount := 0
	minOffset, maxOffset := secondsPerDay, -secondsPerDay
	for probe := local - secondsPerDay; probe <= local+secondsPerDay; probe += secondsPerDay {
		_, offset := time.Unix(probe, 0).In(zone).Zone()
		minOffset, maxOffset = min(minOffset, offset), max(maxOffset, offset)
		instant := local - int64(offset)
		if matchCount > 0 && (instant == earliestInstant || instant == latestInstant) {
			continue
		}
		name, actualOffset := time.Unix(instant, 0).In(zone).Zone()
		if actualOffset != offset || abbreviation != "" && !strings.EqualFold(name, abbreviation) {
			continue
		}
		matchCount++
		if matchCount == 1 {
			earliestInstant, latestInstant = instant, instant
		}
		earliestInstant, latestInstant = min(earliestInstant, instant), max(latestInstant, instant)
	}
	switch {
	case matchCount == 1:
		return earliestInstant, nil
	case matchCount == 0 && abbreviation != "":
		return 0, diag.Errorf("%s is not an abbreviation that the zone %s uses at that time, and abbreviations are "+
			"ambiguous", abbreviation, zone).
			WithHint(`pass the zone that it belongs to, as in time.parse(text, nil, "America/New_York")`)
	case matchCount == 0 && policy == RejectAmbiguous:
		return 0, diag.Errorf("the local time does not exist in %s: it is skipped by a DST transition", zone).
			WithHint(dstHint)
	case policy == RejectAmbiguous:
		return 0, diag.Errorf("the local time is ambiguous in %s: it occurs twice at a DST transition", zone).
			WithHint(dstHint)
	case matchCount == 0:
		earliestInstant, latestInstant = local-int64(maxOffset), local-int64(minOffset)
	}
	if policy == Earlier {
		return earliestInstant, nil
	}
	return latestInstant, nil
}
