package calendar

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/hferry/hferry/lua/diag"
)

func mustLoadZone(t *testing.T, name string) *time.Location {
	t.Helper()
	zone, err := LoadZone(name)
	if err != nil {
		t.Fatal(err)
	}
	return zone
}

// formatParseResult returns the parsed timestamp in ISO 8601, or the error.
func formatParseResult(text, format string, opts Options) string {
	parse := Parse
	if format != "" {
		layout, err := CompileLayout(format)
		if err != nil {
			return diag.Render(err)
		}
		parse = layout.Parse
	}
	ms, err := parse(text, opts)
	if err != nil {
		return diag.Render(err)
	}
	return time.UnixMilli(ms).UTC().Format(time.RFC3339Nano)
}

func TestParseAcceptsSupportedFormats(t *testing.T) {
	for expected, texts := range map[string][]string{
		"2024-03-05T00:00:00Z": {
			"2024-03-05", " 2024/3/5 ", "2024.03.05", "20240305", "5 March 2024", "05-MAR-2024", "05MAR2024",
			"march 5, 2024",
			"Mar. 5th, 2024", "5th of March, 2024", "Tuesday, March 5, 2024", "2024-Mar-05", "2024-03-05Z",
			"2024-03-05 12:00 AM",
		},
		"2024-03-05T14:07:00Z": {
			"2024-03-05T14:07:00Z", "2024-03-05 14:07", "2024-03-05t14:07:00z", "2024-3-5 14:7:0", "20240305T140700Z",
			"2024-03-05 2:07 pm", "2024-03-05 2:07:00PM", "2024-03-05 2:07\u202fp.m.", "2024-03-05T14:07:00.000000000",
			"2024-03-05T19:37:00+05:30", "2024-03-05 09:07:00 -0500", "2024-03-05 16:07:00+02",
			"2024-03-05 16:07 GMT+2",
			"Tue, 05 Mar 2024 14:07:00 GMT", "Tue Mar  5 14:07:00 2024", "Tue Mar 05 14:07:00 UTC 2024",
			"Tue Mar 05 15:07:00 +0100 2024",
			"05/Mar/2024:14:07:00 +0000", "March 5, 2024 at 2:07 PM", "Mar 5, 2024, 2:07:00 PM",
			"2024-03-05 14:07:00 +0000 UTC",
			"2024-03-05T15:07+01:00[Europe/Paris]", "2024-03-05 09:07 America/New_York",
			"2024-03-05 9:07 AM America/New_York",
			"Tue Mar 05 2024 15:07:00 GMT+0100 (Central European Standard Time)",
		},
		"2024-09-05T12:00:00Z":     {"Sept 5 2024 12 PM", "Thurs 5 Sep 2024 12pm"},
		"1969-12-31T23:59:59.5Z":   {"1969-12-31T23:59:59.5", "1969-12-31 23:59:59,500"},
		"0001-01-01T00:00:00Z":     {"0001-01-01"},
		"9999-12-31T23:59:59.999Z": {"9999-12-31T23:59:59.999Z"},
	} {
		for _, text := range texts {
			if actual := formatParseResult(text, "", Options{}); actual != expected {
				t.Errorf("Parse(%q) returned %s; expected %s", text, actual, expected)
			}
		}
	}
}

func TestParseRejectsInvalidText(t *testing.T) {
	for expected, texts := range map[string][]string{
		"day or the month first":   {"03/04/2024", "25/03/2024", "3.4.2024", "24-03-05", "01021012"},
		"has no day":               {"2023-02-29", "1900-02-29", "2024-04-31", "2024-01-00", "2024-01-99"},
		"invalid month":            {"2024-13-01", "0000-00-00", "20032024"},
		"invalid hour":             {"2024-03-05 24:00"},
		"invalid minute":           {"2024-03-05 10:60"},
		"invalid second":           {"2016-12-31 23:59:60"},
		"contradicts":              {"2024-03-05 13:00 AM", "2024-03-05 0:30 PM"},
		"is a Tuesday":             {"Mon, 05 Mar 2024"},
		"four-digit year":          {"05-MAR-24", "Mar 5 10:00:00", "March 5"},
		"finer than a millisecond": {"2024-03-05T10:00:00.0001"},
		"not an abbreviation":      {"2024-03-05 10:00 CST", "Tue Mar 05 14:07:00 IST 2024", "2024-03-05 10:00 AMT"},
		"unknown time zone":        {"2024-03-05 10:00 Mars/Olympus"},
		"it is a number":           {"1709647620", "1709647620000"},
		"empty":                    {"", "  "},
		"not a date": {
			"2024", "2024-03", "March 2024", "2024-03-05T", "2024-03-05 10", "2024-03-05 10:00 junk",
			"2024-03-05-10:30", "2024-03-051",
			"2024-03-05 10:00+25:00", "2024-03-05 10:00:00.", "2024-03-05 10:00.5", "yesterday",
			"2024-03-05 10:00:00:123",
			"2024-03-05 2024",
		},
	} {
		for _, text := range texts {
			if actual := formatParseResult(text, "", Options{}); !strings.Contains(actual, expected) {
				t.Errorf("Parse(%q) returned %s; expected an error containing %q", text, actual, expected)
			}
		}
	}
}

func TestLayouts(t *testing.T) {
	for _, c := range [][3]string{
		{"3/4/2024", "%d/%m/%Y", "2024-04-03T00:00:00Z"},
		{"3/4/2024 1:05pm", "%m/%d/%Y %I:%M %p", "2024-03-04T13:05:00Z"},
		{"2024-03-05T10:00:00", "%Y-%m-%d %H:%M:%S", "2024-03-05T10:00:00Z"},
		{"2024-03-05  10:00:00 +01:00", "%FT%T%z", "2024-03-05T09:00:00Z"},
		{"2024-03-05 10:00:00.25", "%F %T.%f", "2024-03-05T10:00:00.25Z"},
		{"20240305100000123", "%Y%m%d%H%M%S%L", "2024-03-05T10:00:00.123Z"},
		{"05-MARCH-68", "%d-%b-%y", "2068-03-05T00:00:00Z"},
		{"05-mar-69", "%d-%B-%y", "1969-03-05T00:00:00Z"},
		{"2024 366", "%Y %j", "2024-12-31T00:00:00Z"},
		{"2024-03", "%Y-%m", "2024-03-01T00:00:00Z"},
		{"-0.5", "%s.%f", "1969-12-31T23:59:59.5Z"},
		{"2024%", "%Y%%", "2024-01-01T00:00:00Z"},
		{"1709647620000", "%s", "seconds since 1970"},
		{"2023 366", "%Y %j", "has no day 366"},
		{"2023 0", "%Y %j", "has no day 0"},
		{"2024111", "%Y%m%d", "expected the day"},
		{"3/4/24", "%d/%m/%Y", "four-digit year"},
		{"3/13/2024", "%d/%m/%Y", "invalid month 13"},
		{"2024-03-05 10:00", "%F", "trailing text"},
		{"2024-03-0510", "%F %H", "a space"},
		{"2024-03-05", "%F %T", "end of input"},
		{"2024-03-05 10:00 PST", "%F %R %Z", "not an abbreviation"},
		{"", "%Y-%M-%d", "the day but no month"},
		{"", "%Y-%m-%d %H:%m", "the month twice"},
		{"", "%F %I:%M", "no AM or PM"},
		{"", "yyyy-MM-dd", "no year"},
		{"", "%Y %Q", "unknown conversion"},
		{"", "%Y%", "incomplete conversion"},
	} {
		if actual := formatParseResult(c[0], c[1], Options{}); !strings.Contains(actual, c[2]) {
			t.Errorf("Parse(%q) with layout %q returned %s; expected %s", c[0], c[1], actual, c[2])
		}
	}
}

func TestZones(t *testing.T) {
	for _, c := range []struct {
		text, zone string
		dst        DSTPolicy
		expected   string
	}{
		{"2024-07-01 12:00", "America/New_York", RejectAmbiguous, "2024-07-01T16:00:00Z"},
		{"2024-07-01 12:00Z", "America/New_York", RejectAmbiguous, "2024-07-01T12:00:00Z"},
		{"2024-07-01 12:00", "-03:30", RejectAmbiguous, "2024-07-01T15:30:00Z"},
		{"2024-03-10 02:30", "America/New_York", RejectAmbiguous, "skipped"},
		{"2024-03-10 02:30", "America/New_York", Earlier, "2024-03-10T06:30:00Z"},
		{"2024-03-10 02:30", "America/New_York", Later, "2024-03-10T07:30:00Z"},
		{"2024-11-03 01:30", "America/New_York", RejectAmbiguous, "twice"},
		{"2024-11-03 01:30", "America/New_York", Earlier, "2024-11-03T05:30:00Z"},
		{"2024-11-03 01:30", "America/New_York", Later, "2024-11-03T06:30:00Z"},
		{"2024-11-03 01:30 EST", "America/New_York", RejectAmbiguous, "2024-11-03T06:30:00Z"},
		{"2024-07-01 12:00 EST", "America/New_York", RejectAmbiguous, "not an abbreviation"},
		{"2011-12-30 12:00", "Pacific/Apia", RejectAmbiguous, "skipped"},
		{"2024-04-07 01:45", "Australia/Lord_Howe", RejectAmbiguous, "twice"},
	} {
		actual := formatParseResult(c.text, "", Options{Zone: mustLoadZone(t, c.zone), DST: c.dst})
		if !strings.Contains(actual, c.expected) {
			t.Errorf("Parse(%q) in %s with DST policy %d returned %s; expected %s",
				c.text, c.zone, c.dst, actual, c.expected)
		}
	}
	for _, name := range []string{
		"", "Local", "EST", "CET", "localtime", "/etc/localtime", "right/UTC", "Europe/../UTC",
	} {
		if _, err := LoadZone(name); err == nil {
			t.Errorf("LoadZone(%q) succeeded; expected an error", name)
		}
	}
}

func TestLocalTimesRoundTrip(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, name := range []string{
		"UTC", "Europe/Amsterdam", "America/Sao_Paulo", "Africa/Casablanca", "Pacific/Apia", "+05:45",
	} {
		zone := mustLoadZone(t, name)
		for range 5000 {
			ms := random.Int64N(8e12) - 3e12
			timestamp := time.UnixMilli(ms).In(zone)
			if actual, err := Parse(string(AppendISO(nil, timestamp)), Options{}); actual != ms {
				t.Fatalf("Parse(%s) returned %d, error %v; expected %d", AppendISO(nil, timestamp), actual, err, ms)
			}
			local := timestamp.Format("2006-01-02 15:04:05.000")
			earlier, _ := Parse(local, Options{Zone: zone, DST: Earlier})
			later, _ := Parse(local, Options{Zone: zone, DST: Later})
			_, err := Parse(local, Options{Zone: zone})
			if ms != earlier && ms != later || (err == nil) != (earlier == later) {
				t.Fatalf("Parse(%q) returned %d (earlier), %d (later), error %v; expected %d",
					local, earlier, later, err, ms)
			}
		}
	}
}

func TestFormat(t *testing.T) {
	timestamp := time.Date(987, 3, 5, 14, 7, 9, 12e6, time.FixedZone("", -12600))
	actual, err := AppendFormat(nil, "%F|%-d|%e|%I%p|%L|%f|%z|%:z|%j|%%", timestamp)
	if expected := "0987-03-05|5| 5|02PM|012|012000|-0330|-03:30|064|%"; string(actual) != expected || err != nil {
		t.Errorf("AppendFormat of %v returned %s, error %v; expected %s", timestamp, actual, err, expected)
	}
	for _, format := range []string{"yyyy", "%Q", "%", "%-", "%:d", "%-a"} {
		if actual, err := AppendFormat(nil, format, timestamp); err == nil {
			t.Errorf("AppendFormat(%q) returned %s; expected an error", format, actual)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("Tue, 05 Mar 2024 2:07:00.5 PM GMT+1 (CET)", "%a, %d %b %Y %I:%M:%S.%f %p %Z")
	f.Add("2024-03-05T15:07+01:00[Europe/Paris]", "%FT%R%z[Europe/Paris]")
	f.Add("-12.5", "%s.%f")
	f.Fuzz(func(t *testing.T, text, format string) {
		if out, _ := AppendFormat(nil, format, time.Unix(1e10, 0).UTC()); len(out) > MaxExpansionFactor*len(format) {
			t.Fatalf("AppendFormat(%q) returned %q; expected at most %d bytes",
				format, out, MaxExpansionFactor*len(format))
		}
		parsers := []func(string, Options) (int64, error){Parse}
		if layout, err := CompileLayout(format); err == nil {
			parsers = append(parsers, layout.Parse)
		}
		for _, parse := range parsers {
			ms, err := parse(text, Options{})
			timestamp := time.UnixMilli(ms).UTC()
			if err != nil || timestamp.Year() < 0 || timestamp.Year() > 9999 {
				continue
			}
			if roundTripped, err := Parse(string(AppendISO(nil, timestamp)), Options{}); roundTripped != ms {
				t.Fatalf("Parse(AppendISO(%d)) returned %d, error %v; expected %d", ms, roundTripped, err, ms)
			}
		}
	})
}
