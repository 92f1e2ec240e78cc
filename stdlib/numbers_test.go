package stdlib

import (
	"strings"
	"testing"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
)

// mapJSONRow runs body on one row in each mode of the VM, and returns the transcript, which must be the same in all.
func mapJSONRow(t *testing.T, body, object string) string {
	t.Helper()
	value, err := lua.ParseJSON(object, false)
	if err != nil {
		t.Fatal(err)
	}
	row := &lua.Row{Header: &lua.Header{}, Fields: value.Nested.Values, Source: "in.jsonl", Line: 1}
	for _, key := range value.Nested.Keys {
		row.Header.Names = append(row.Header.Names, key.Text)
	}
	config := Config{Source: `local bytes, json = require "bytes", require "json"
		local decode = cache(json.decode) local top = json.decode("[1e17, 9007199254740993]") ` + wrapInMap(body)}
	frozenTranscript := runJob(t, config, row)
	if recordTranscriptText := runJob(
		t,
		config,
		&lua.Row{Record: record{row}, Source: row.Source, Line: 1},
	); recordTranscriptText != frozenTranscript {
		t.Errorf("transcripts of %s differ by row type:\nwith a header: %s\nas a record: %s",
			body, frozenTranscript, recordTranscriptText)
	}
	config.Sequential = true
	if sequentialTranscript := runJob(t, config, row); sequentialTranscript != frozenTranscript {
		t.Errorf("transcripts of %s differ by VM mode:\nfrozen: %s\nsequential: %s",
			body, frozenTranscript, sequentialTranscript)
	}
	return frozenTranscript
}

func TestNumbersKeepTheirDigitsAndType(t *testing.T) {
	const object = `{"t":1712000000.250011,"d":1e17,"n":1374004777531007833,"s":"1374004777531007833",` +
		`"p":{"n":[-9007199254740993,0.10000000000000001],"s":"9007199254740993","d":9007199254740992}}`
	for expression, expected := range map[string]string{
		`row.t .. ""`:                               "1712000000.250011",
		`tostring(row.t)`:                           "1712000000.250011",
		`table.concat({ row.t })`:                   "1712000000.250011",
		`("%s"):format(row.t)`:                      "1712000000.250011",
		`(("x"):gsub("x", { x = row.t }))`:          "1712000000.250011",
		`string.upper(row.t)`:                       "1712000000.250011",
		`1 / 3 .. ""`:                               "0.3333333333333333",
		`row.d`:                                     "1e+17",
		`tonumber(row.d) .. ""`:                     "1e+17",
		`tonumber("1.5e17")`:                        "1.5e+17",
		`bytes.to_double(bytes.double(2^60))`:       "1.152921504606847e+18",
		`bytes.to_decimal(bytes.decimal(row.d, 0))`: "100000000000000000",
		`("%.17g"):format(row.d * 2)`:               "2e+17",
		`row.d * 1e4`:                               "1e+21",
		`bytes.hex(bytes.float(123456790))`:         "4ceb79a3",
		`json.encode(row)`:                          strings.Replace(object, "1e17", "1e+17", 1),
		`json.encode({ row.n, row.s, tostring(row.n), row.n .. "" })`: `[1374004777531007833` +
			strings.Repeat(`,"1374004777531007833"`, 3) + "]",
		`json.encode(top)`: "[1e+17,9007199254740993]",
		`json.encode(decode("[1e17, 9007199254740993]"))`: "[1e+17,9007199254740993]",

		`tostring(tonumber("NaN") or tonumber("-inf") or tonumber("Infinity") or tonumber("1e999"))`: "nil",
	} {
		if actual := mapJSONRow(t, `put("k", "f:v", `+expression+`)`, object); actual != "Put k f:v="+expected {
			t.Errorf("put of %s recorded %s; expected the value %s", expression, actual, expected)
		}
	}
}

func TestRoundedNumbersCauseBadRowError(t *testing.T) {
	for _, statement := range []string{
		`put("k", "f:v", n)`, `put("k", "f", { v = -n })`, `put("k" .. n, "f:v", 1)`, `put("k", "f:" .. n, 1)`,
		`put("k", "f:v", tostring(n))`, `put("k", "f:v", table.concat({ n }))`, `put("k", "f:v", ("%s"):format(n))`,
		`put("k", "f:v", ("%d"):format(n))`, `put("k", "f:v", ("%x"):format(n))`, `put("k", "f:v", ("%.0f"):format(n))`,
		`put("k", "f:v", json.encode({ n }))`, `put("k", "f:v", bytes.hex(n))`, `emit(n)`, `put("k", "f:v", row.d + 1)`,
		`put("k", "f:v", "9007199254740991" + 2)`, `put("k", "f:v", 2^64 .. "")`,
		`put("k", "f:v", tonumber("12345678901234567.89"))`,
	} {
		actual := mapJSONRow(t, `local n = row.ms * 1000000 + 1 `+statement, `{"ms":1709644020251,"d":1e17}`)
		if !strings.HasPrefix(actual, "bad ") || !strings.Contains(actual, "may be a rounded integer") {
			t.Errorf("%s recorded %s; expected a bad row", statement, actual)
		}
	}
}

func TestExtraArgumentsAreRejected(t *testing.T) {
	for _, module := range Modules() {
		for _, function := range module.Funcs {
			isLuaLibrary := module.Global || module.Name == "" && !module.ChecksArity
			if isLuaLibrary || len(function.Params) > 0 && function.Params[len(function.Params)-1].Name == "..." {
				continue
			}
			source := function.Name + "(" + strings.Repeat(`"x", `, len(function.Params)) + "{})"
			if module.Name != "" {
				source = "local " + module.Name + ` = require "` + module.Name + `" ` + source
			}
			if _, err := runLua(t, source); err == nil || !strings.Contains(diag.Render(err), "too many arguments") {
				t.Errorf("%s returned error %v; expected \"too many arguments\"", source, err)
			}
		}
	}
}
