package stdlib

import "testing"

func TestParseWithSeveralFormats(t *testing.T) {
	const prefix = `local both = { "%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M" }; `
	for _, example := range []Example{
		{Lua: `time.format(time.parse("03/03/2024 00:00", both))`, Expected: "2024-03-03T00:00:00Z"},
		{Lua: `time.format(time.parse("03/13/2024 00:00", both, "+01:00"))`, Expected: "2024-03-12T23:00:00Z"},
		{Lua: `time.parse("03/10/2024 02:30", both, "America/New_York")`, Err: "does not exist"},
		{Lua: `time.parse("13/13/2024 00:00", both)`, Err: "in any of the formats"},
		{Lua: `time.parse("2024", { "%Y", "%Q" })`, Err: "unknown conversion"},
		{Lua: `time.parse("2024", {})`, Err: "is empty"},
		{Lua: `time.parse("2024", { "%Y", dst = "later" })`, Err: "only strings"},
	} {
		checkExample(t, prefix, example)
	}
}

func TestExcelSerialDates(t *testing.T) {
	const prefix = `local function convert(...) return time.format(time.from_excel(...)) end; `
	for _, example := range []Example{
		{Lua: `convert(1), convert(59)`, Expected: "1900-01-01T00:00:00Z, 1900-02-28T00:00:00Z"},
		{Lua: `convert(61), convert(2958465)`, Expected: "1900-03-01T00:00:00Z, 9999-12-31T00:00:00Z"},
		{Lua: `convert(0, nil, { date_system = 1904 })`, Expected: "1904-01-01T00:00:00Z"},
		{Lua: `convert("45356.588194444441")`, Expected: "2024-03-05T14:07:00Z"},
		{Lua: `convert(45356.9999999999)`, Expected: "2024-03-06T00:00:00Z"},
		{Lua: `convert(45356.5, "Europe/Paris")`, Expected: "2024-03-05T11:00:00Z"},
		{Lua: `convert(45599.0625, "America/New_York")`, Err: "is ambiguous"},
		{Lua: `convert(45599.0625, "America/New_York", { dst = "later" })`, Expected: "2024-11-03T06:30:00Z"},
		{Lua: `convert(60.5)`, Err: "1900-02-29"},
		{Lua: `convert(0.5)`, Err: "outside the years"},
		{Lua: `convert(20240305)`, Err: "outside the years"},
		{Lua: `convert("45356,5")`, Err: "not a decimal number"},
		{Lua: `convert(1, nil, { date_system = 1901 })`, Err: "1900 or 1904"},
	} {
		checkExample(t, prefix, example)
	}
}
