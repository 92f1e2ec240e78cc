package stdlib

import (
	"math"
	"strings"
	"time"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/stdlib/calendar"
)

func init() {
	registerModule(&Module{
		Name:   "os",
		Global: true,
		Doc: "The clock and calendar of Lua 5.1's os library, in seconds. Local time is always UTC, and the clock is " +
			"fixed at the job timestamp, so that all workers agree. The `time` module has milliseconds, zones and " +
			"parsing.",
		Funcs: []Func{
			{
				Name: "os.time",
				Doc: "Returns the job timestamp, or the time that a table gives in `year`, `month`, `day`, `hour` " +
					"(by default 12), `min` and `sec`. A field past its range carries over, so day 32 of January is " +
					"1 February.",
				Params:  parseParams("date? table"),
				Returns: parseParams("seconds integer"),
				Examples: []Example{
					{Lua: `os.time({ year = 2024, month = 3, day = 5, hour = 0 })`, Expected: "1709596800"},
				},
				Call: computeEpochSeconds,
			},
			{
				Name: "os.date",
				Doc: "Formats a time, by default the job timestamp, as C's strftime does. The format `*t` gives a " +
					"table with the fields of `os.time`, and `wday`, `yday` and `isdst`.",
				Params:  parseParams("format? string", "seconds? integer"),
				Returns: parseParams("date string|table"),
				Examples: []Example{
					{Lua: `os.date("%Y-%m-%d", 1709596800)`, Expected: "2024-03-05"},
					{Lua: `os.date("*t", 1709596800).yday`, Expected: "65"},
				},
				Call: formatDate,
			},
			{
				Name:     "os.difftime",
				Doc:      "Returns the number of seconds from earlier to later.",
				Params:   parseParams("later integer", "earlier? integer"),
				Returns:  parseParams("seconds integer"),
				Examples: []Example{{Lua: `os.difftime(90, 30)`, Expected: "60"}},
				Call:     func(c *lua.Call) { c.PushInt(c.Int(1) - c.OptInt(2, 0)) },
			},
			{
				Name:     "os.clock",
				Doc:      "Returns 0, since the clock is fixed at the job timestamp.",
				Returns:  parseParams("seconds number"),
				Examples: []Example{{Lua: `os.clock()`, Expected: "0"}},
				Call:     func(c *lua.Call) { c.PushInt(0) },
			},
		},
	})
}

func getJobTimeSeconds(c *lua.Call) int { return int(time.UnixMilli(getJobVM(c).jobTimestamp).Unix()) }

func computeEpochSeconds(c *lua.Call) {
	if !c.Has(1) {
		c.PushInt(getJobTimeSeconds(c))
		return
	}
	date := c.Table(1).Value()
	const required = -1
	readField := func(name string, fallback int) int {
		value := c.Index(date, c.Text(name))
		n, ok := c.ToNumber(value)
		switch {
		case ok && math.Abs(n) <= math.MaxInt32:
			return int(n)
		case ok:
			c.Errorf("field '%s' is out of range in date table", name)
		case fallback == required:
			c.Errorf("field '%s' missing in date table", name)
		}
		return fallback
	}
	second, minute, hour := readField("sec", 0), readField("min", 0), readField("hour", 12)
	day, month, year := readField("day", required), readField("month", required), readField("year", required)
	c.PushInt(int(time.Date(year, time.Month(month), day, hour, minute, second, 0, time.UTC).Unix()))
}

var gmtZone = time.FixedZone("GMT", 0)

func formatDate(c *lua.Call) {
	format, isUTC := strings.CutPrefix(c.OptString(1, "%c"), "!")
	t := time.Unix(int64(c.OptInt(2, getJobTimeSeconds(c))), 0).UTC()
	if isUTC {
		t = t.In(gmtZone)
	}
	if format != "*t" {
		c.PushBuffer(calendar.AppendStrftime(allocateBuffer(c, len(format)*calendar.MaxExpansionFactor), format, t))
		return
	}
	date := c.NewTable(0, 9)
	fieldValues := [...]int{
		t.Year(),
		int(t.Month()),
		t.Day(),
		t.Hour(),
		t.Minute(),
		t.Second(),
		int(t.Weekday()) + 1,
		t.YearDay(),
	}
	for i, name := range [...]string{"year", "month", "day", "hour", "min", "sec", "wday", "yday"} {
		c.SetString(date, name, c.Num(float64(fieldValues[i])))
	}
	c.SetString(date, "isdst", lua.False)
	c.Push(date.Value())
}
