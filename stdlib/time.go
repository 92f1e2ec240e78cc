package stdlib

import (
	"fmt"
	"time"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib/calendar"
)

var (
	layoutCompiler = newCompiler(32, func(format string) (*calendar.Layout, error) {
		layout, err := calendar.CompileLayout(format)
		if err != nil {
			return nil, fmt.Errorf("invalid time format %s: %w", lua.Quote(format), err)
		}
		return layout, nil
	})
	zoneCompiler = newCompiler(64, calendar.LoadZone)
)

func init() {
	registerModule(&Module{
		Name: "time",
		Doc: "Dates and times, as milliseconds since 1970 (epoch milliseconds), the unit of HBase timestamps. A zone " +
			"is `\"UTC\"` (the default), an offset such as `\"+05:30\"` or a name such as `\"Europe/Paris\"`; the " +
			"system time zone is ignored, and no zone database needs to be installed.",
		Funcs: []Func{layoutCompiler.declareFunc(2, parseTime, Func{
			Name: "time.parse",
			Doc: "Parses a date or a time. Invalid or ambiguous text is an error. An offset or a zone in the text " +
				"overrides the zone argument.\n\n" +
				"With no format it takes ISO 8601, any other date with its year first, and any with its month's " +
				"English name: with a space or `T`, with or without padding, with AM or PM, in any letter case. A " +
				"date such as `03/04/2024` always needs a format.\n\n" +
				"A format has strptime's conversions: `%Y %y %m %b %d %j %a %H %I %p %M %S %z %Z %F %T %%`, with " +
				"`%f` for the digits of a fraction, `%L` for three of them, and `%s` for seconds since 1970. It " +
				"must match the entire text.\n\n" +
				"- Given a list of formats, it tries all of them. Text that two of them read as different times is " +
				"an error.\n" +
				"- Two-digit years need `%y`, which reads 69 to 99 as 19xx and 00 to 68 as 20xx.\n" +
				"- A local time in a daylight saving time (DST) gap or overlap is an error, unless options has `dst " +
				"= \"earlier\"` or `dst = \"later\"`.\n" +
				"- Digits past the millisecond, other than zeros, are an error, unless options has `truncate = " +
				"true`.\n" +
				"- An abbreviation such as `CST` is accepted only if the zone argument was using it at that time. " +
				"`Z`, `UTC` and `GMT` always are.",
			Params: parseParams("text string", "format? string|string[]", "zone? string",
				`options? { dst?: "earlier"|"later", truncate?: boolean }`),
			Returns: parseParams("ms integer"),
			Examples: []Example{
				{Lua: `time.parse("2024-03-05T14:07:00.250+01:00")`, Expected: "1709644020250"},
				{Lua: `time.parse("March 5, 2024 2:07 PM")`, Expected: "1709647620000"},
				{Lua: `time.parse("5/3/2024 14:07", "%d/%m/%Y %H:%M", "Europe/Paris")`, Expected: "1709644020000"},
				{
					Lua:      `time.parse("2024-11-03 01:30", nil, "America/New_York", { dst = "later" })`,
					Expected: "1730615400000",
				},
				{
					Lua:      `time.parse("2024-03-05 14:07:00.123456", nil, nil, { truncate = true })`,
					Expected: "1709647620123",
				},
				{Lua: `time.parse("05.03.2024", { "%Y-%m-%d", "%d.%m.%Y" })`, Expected: "1709596800000"},
				{Lua: `time.parse("03/04/2024", { "%d/%m/%Y", "%m/%d/%Y" })`, Err: "it is ambiguous"},
				{Lua: `time.parse("2023-02-29")`, Err: "February 2023 has no day 29"},
				{Lua: `time.parse("03/04/2024")`, Err: "it could have the day or the month first"},
			},
			Call: func(c *lua.Call) {
				if formats, isList := lua.AsTable(c.Arg(2)); isList {
					parseWithFormats(c, formats)
				} else if c.Has(2) {
					parseTime(c, layoutCompiler.compileArg(c, 2))
				} else {
					parseTime(c, nil)
				}
			},
		}), {
			Name: "time.format",
			Doc: "Formats a time in the years 0 to 9999: in ISO 8601, with milliseconds unless they are zero, or by " +
				"a format with strftime's conversions. `%L` is milliseconds, `%f` microseconds, `%:z` an offset " +
				"with a colon, and `%-d` a number with no padding. With no format and `expanded_years = true`, any " +
				"other year is written with a sign.",
			Params: parseParams("ms integer|string", "format? string", "zone? string",
				"options? { expanded_years?: boolean }"),
			Returns: parseParams("text string"),
			Examples: []Example{
				{Lua: `time.format(1709647620250)`, Expected: "2024-03-05T14:07:00.250Z"},
				{Lua: `time.format(1709647620000, nil, "Asia/Kolkata")`, Expected: "2024-03-05T19:37:00+05:30"},
				{Lua: `time.format(1709647620000, "%Y%m%d")`, Expected: "20240305"},
				{
					Lua:      `time.format(576274953600000, nil, nil, { expanded_years = true })`,
					Expected: "+20231-06-06T00:00:00Z",
				},
			},
			Call: formatTime,
		}, {
			Name: "time.from_excel",
			Doc: "Converts one of Excel's serial dates, which is a local time in zone, to the nearest millisecond. " +
				"`date_system` is 1900 (the default) or 1904, as the workbook's settings say, and `dst` is as for " +
				"`time.parse`. Serial 60 of the 1900 system, which Excel shows as 1900-02-29, is an error.",
			Params: parseParams("serial number|string", "zone? string",
				`options? { date_system?: 1900|1904, dst?: "earlier"|"later" }`),
			Returns: parseParams("ms integer"),
			Examples: []Example{
				{Lua: `time.format(time.from_excel("45356.5"))`, Expected: "2024-03-05T12:00:00Z"},
				{
					Lua:      `time.format(time.from_excel(43894, nil, { date_system = 1904 }))`,
					Expected: "2024-03-05T00:00:00Z",
				},
			},
			Call: convertExcelSerial,
		}},
	})
}

func readZoneArg(c *lua.Call, i int) *time.Location {
	if !c.Has(i) {
		return time.UTC
	}
	return zoneCompiler.compileArg(c, i)
}

var (
	timeOptionNames   = []string{"dst", "truncate"}
	formatOptionNames = []string{"expanded_years"}
	excelOptionNames  = []string{"date_system", "dst"}
	dstChoices        = map[string]calendar.DSTPolicy{"earlier": calendar.Earlier, "later": calendar.Later}
)

// readDSTChoice converts the dst option of argument i.
func readDSTChoice(c *lua.Call, i int, value lua.Value) calendar.DSTPolicy {
	name, _ := lua.AsString(value)
	choice, ok := dstChoices[name]
	if !ok {
		c.ArgErrorf(i, `dst must be "earlier" or "later", not %s`, describeValue(value))
	}
	return choice
}

// parseTime implements time.parse. If layout is nil, it detects the format.
func parseTime(c *lua.Call, layout *calendar.Layout) {
	if layout == nil {
		pushParsedTime(c, calendar.Parse)
	} else {
		pushParsedTime(c, layout.Parse)
	}
}

// parseWithFormats is time.parse with a list of formats.
func parseWithFormats(c *lua.Call, formats *lua.Table) {
	alternatives := make([]*calendar.Layout, 0, 8)
	c.ForEach(formats, func(key, value lua.Value) {
		_, isIndex := lua.AsNumber(key)
		format, isString := lua.AsString(value)
		if !isIndex || !isString {
			c.ThrowArg(2, diag.Errorf("a list of formats must hold only strings").
				WithHint("pass options after the zone"))
		}
		readChargedStringArg(c, 1) // each format makes a pass over the text
		alternatives = append(alternatives, layoutCompiler.compileSource(c, 2, format))
	})
	if len(alternatives) == 0 {
		c.ArgErrorf(2, "the list of formats is empty")
	}
	pushParsedTime(c, func(text string, opts calendar.Options) (int64, error) {
		return calendar.ParseAlternatives(alternatives, text, opts)
	})
}

// pushParsedTime calls parse with the text, the zone and the options of time.parse.
func pushParsedTime(c *lua.Call, parse func(string, calendar.Options) (int64, error)) {
	text, opts := readChargedStringArg(c, 1), calendar.Options{Zone: readZoneArg(c, 3)}
	forEachOption(c, 4, timeOptionNames, func(name string, value lua.Value) {
		if name == "truncate" {
			opts.Truncate = lua.Truthy(value)
		} else {
			opts.DST = readDSTChoice(c, 4, value)
		}
	})
	epochMillis, err := parse(text, opts)
	if err != nil {
		c.Errorf("cannot parse the time %s: %w", lua.Quote(text), err)
	}
	c.PushNumber(float64(epochMillis))
}

func convertExcelSerial(c *lua.Call) {
	readDecimalArg(c, 1) // raises an error for NaN, infinity and hexadecimal text
	serial := c.Number(1)
	dateSystem := 1900
	opts := calendar.Options{Zone: readZoneArg(c, 2)}
	forEachOption(c, 3, excelOptionNames, func(name string, value lua.Value) {
		if name == "dst" {
			opts.DST = readDSTChoice(c, 3, value)
			return
		}
		year, _ := c.ToNumber(value)
		if year != 1900 && year != 1904 {
			c.ArgErrorf(3, "date_system must be 1900 or 1904, not %s", describeValue(value))
		}
		dateSystem = int(year)
	})
	epochMillis, err := calendar.ConvertExcelSerial(serial, dateSystem, opts)
	if err != nil {
		c.Errorf("cannot convert the serial date %s: %w", formatArg(c, 1), err)
	}
	c.PushNumber(float64(epochMillis))
}

func formatTime(c *lua.Call) {
	epochMillis := readInt64Arg(c, 1)
	t := time.UnixMilli(epochMillis).In(readZoneArg(c, 3))
	allowsExpandedYears := false
	forEachOption(c, 4, formatOptionNames, func(_ string, value lua.Value) { allowsExpandedYears = lua.Truthy(value) })
	if allowsExpandedYears && c.Has(2) {
		c.ThrowArg(4, diag.Errorf("expanded_years applies only to ISO 8601").WithHint("pass nil as the format"))
	}
	if year := t.Year(); (year < 0 || year > 9999) && !allowsExpandedYears {
		c.ThrowArg(1, diag.Errorf("%d is outside the years 0 to 9999", epochMillis).
			WithHint("pass milliseconds, not microseconds or nanoseconds"))
	}
	if !c.Has(2) {
		c.PushBuffer(calendar.AppendISO(c.Buffer(), t))
		return
	}
	format := c.String(2)
	b, err := calendar.AppendFormat(allocateBuffer(c, len(format)*calendar.MaxExpansionFactor), format, t)
	if err != nil {
		c.ArgErrorf(2, "invalid time format %s: %w", lua.Quote(format), err)
	}
	c.PushBuffer(b)
}
