package stdlib

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
)

// formatScalar formats a number or a boolean as a cell value.
func formatScalar(c *lua.Call, v lua.Value) (string, bool) {
	if n, ok := lua.AsNumber(v); ok {
		c.CheckNotRounded(v)
		var digits [32]byte
		return c.Intern(lua.AppendExactNumber(digits[:0], n)), true
	}
	b, ok := lua.AsBool(v)
	return strconv.FormatBool(b), ok
}

// formatNumericKey formats v, a row key or a qualifier that must be an exact number. description names it in errors.
func formatNumericKey(c *lua.Call, arg int, v lua.Value, description string) string {
	n, ok := lua.AsNumber(v)
	if !ok {
		c.ArgErrorf(arg, "%s must be a string or a number, not %s", description, lua.TypeName(v))
	}
	if math.IsNaN(n) || math.IsInf(n, 0) || !c.IsExact(v) {
		c.ThrowArg(arg, diag.Errorf("%s is the number %s, which is not exact", description, lua.FormatNumber(n)).
			WithHint("keep it as text, and compute with decimal.add or decimal.mul"))
	}
	text, _ := formatScalar(c, v)
	return text
}

func readRowKeyArg(c *lua.Call, i int) string {
	key, ok := lua.AsString(c.Arg(i))
	if !ok {
		key = formatNumericKey(c, i, c.Arg(i), "the row key")
	}
	if key == "" {
		c.Throw(diag.Errorf("the row key is empty").
			WithHint("provide a non-empty key, skip such rows in map, or write them to a file with --rejects"))
	}
	if len(key) > hfile.MaxRowLength {
		c.Throw(diag.Errorf("the row key has %d bytes, but HBase's limit is %d", len(key), hfile.MaxRowLength).
			WithHint("shorten the row key, or hash it"))
	}
	return key
}

type columnName struct {
	family, qualifier string
	hasQualifier      bool
}

// parseColumn splits "family" or "family:qualifier". invalidReason is empty if the family name is valid in HBase.
func parseColumn(text string) (column columnName, invalidReason string) {
	column.family, column.qualifier, column.hasQualifier = strings.Cut(text, ":")
	return column, validateFamilyName(column.family)
}

func validateFamilyName(family string) string {
	switch {
	case family == "":
		return "the name is empty"
	case len(family) > math.MaxInt8:
		return "the name exceeds 127 bytes"
	case family[0] == '.':
		return "the name starts with a dot"
	case family == "recovered.edits":
		return "the name is reserved by HBase"
	}
	for i := range len(family) {
		if b := family[i]; b < ' ' || b == 0x7F || b == '/' || b == '\\' || b == ':' {
			return "the name contains a control character, a colon or a slash"
		}
	}
	return ""
}

func readColumnArg(c *lua.Call) columnName {
	text, ok := lua.AsString(c.Arg(2))
	if !ok {
		c.TypeError(2, "string")
	}
	column, invalidReason := parseColumn(text)
	if invalidReason != "" { // fatal, like a family that does not exist in the table
		c.Abort(diag.Errorf("invalid column family name %s: %s", lua.Quote(column.family), invalidReason).
			WithHint(`write "family:qualifier", as in "info:name"`))
	}
	return column
}

func readCellRowArg(c *lua.Call, i int) *CellRow {
	if row, ok := lua.AsRow(c.Arg(i)); ok {
		if cells, ok := row.Record.(*CellRow); ok {
			return cells
		}
		c.Abort(diag.Errorf("this row is from a file, not a table scan, so it has no cells").
			WithHint("read it with pairs(row), and write it with put(key, family, row)"))
	}
	c.TypeError(i, "row of a table")
	return nil
}

var (
	putOptions     = []string{"ts", "ttl", "table"}
	putCellOptions = []string{"ts", "ttl", "table", "tags_from"}
	deleteOptions  = []string{"ts", "version", "table"}
	copyOptions    = []string{"table"}
)

// readOptions applies the options table in argument i, whose keys must be in validNames, to vm.mutation.
func (vm *VM) readOptions(c *lua.Call, i int, validNames []string) {
	if c.NArgs() > i {
		c.ArgErrorf(i+1, "too many arguments")
	}
	if !c.Has(i) {
		return
	}
	opts, ok := lua.AsTable(c.Arg(i))
	if !ok {
		c.ThrowArg(i, diag.Errorf("a table of options expected, got %s", lua.TypeName(c.Arg(i))).
			WithHint("write options as { ts = ... }; if the value is a call with several results, such as gsub, put "+
				"it in parentheses"))
	}
	mutation := &vm.mutation
	c.ForEach(opts, func(key, value lua.Value) {
		name, _ := lua.ToText(key)
		if !slices.Contains(validNames, name) {
			c.Abort(diag.Errorf("unknown option %s", lua.Quote(name)).
				WithHint("%s", buildKeyHint(name, validNames)))
		}
		switch name {
		case "table":
			mutation.Table, _ = lua.AsString(value)
			if mutation.Table == "" {
				c.ArgErrorf(i, "table must be a name, such as \"ns:orders\", not %s", describeValue(value))
			}
		case "tags_from": // see applyTagsFrom
		case "ttl":
			vm.tags = hfile.AppendTTLTag(vm.tags[:0], readTTLOption(c, i, value))
			mutation.Tags = vm.tags
		default:
			if mutation.HasTimestamp {
				c.Abort(diag.Errorf("ts and version are mutually exclusive").
					WithHint("use ts for all versions up to a time, or version for just one"))
			}
			mutation.Timestamp, mutation.HasTimestamp = readTimestampOption(c, i, name, value), true
			if name == "version" {
				mutation.Type -= hfile.DeleteColumn - hfile.Delete // as from DeleteFamily to DeleteFamilyVersion
			}
		}
	})
	checkNilOptions(c, opts, mutation)
}

// checkNilOptions raises an error if opts has an explicit nil option, which usually means a misspelled variable.
// A nil ttl means no TTL.
func checkNilOptions(c *lua.Call, opts *lua.Table, mutation *Mutation) {
	switch {
	case mutation.Table == "" && opts.HasExplicitNil("table"):
		c.Throw(diag.Errorf("the option table is nil").
			WithHint("check the spelling of the variable or column that provides it; for the job's own table, omit " +
				"the option"))
	case mutation.HasTimestamp:
	case mutation.Type == hfile.Put && opts.HasExplicitNil("ts"):
		c.Throw(diag.Errorf("the option ts is nil").
			WithHint("check the spelling of the variable or column that provides it; to fall back on the job " +
				"timestamp, pass `ts and { ts = ts }` as the options"))
	case mutation.Type != hfile.Put && (opts.HasExplicitNil("ts") || opts.HasExplicitNil("version")):
		c.Throw(diag.Errorf("ts or version is nil, which would delete every version").
			WithHint("test for nil first; to delete them all, omit the option"))
	}
}

// readTTLOption converts value from seconds to milliseconds.
func readTTLOption(c *lua.Call, arg int, value lua.Value) int64 {
	seconds, _ := c.ToNumber(value)
	milliseconds := math.Round(seconds * 1000)
	if !lua.IsSafeInteger(milliseconds) || milliseconds < 1 ||
		math.Abs(seconds*1000-milliseconds) > max(1e-3, milliseconds*1e-15) {
		c.ArgErrorf(
			arg,
			"ttl must be a positive number of seconds with at most millisecond precision, not %s",
			describeValue(value),
		)
	}
	return int64(milliseconds)
}

func readTimestampOption(c *lua.Call, arg int, name string, value lua.Value) int64 {
	ts, ok := convertToInteger(value)
	if !ok || ts < 0 {
		c.ThrowArg(
			arg,
			diag.Errorf("%s must be an integer number of milliseconds since 1970, not %s", name, describeValue(value)).
				WithHint("use time.parse for a date, or math.floor for a fraction"),
		)
	}
	if ts == math.MaxInt64 {
		c.ThrowArg(
			arg,
			diag.Errorf("%s is HBase's LATEST_TIMESTAMP, which the server replaces with its current time", name).
				WithHint("omit it to use the job timestamp"),
		)
	}
	return ts
}

// convertToInteger converts a number or decimal text, and reports whether it is exactly an integer.
func convertToInteger(v lua.Value) (int64, bool) {
	if text, ok := lua.AsString(v); ok {
		n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
		return n, err == nil
	}
	n, ok := lua.AsNumber(v)
	return int64(n), ok && lua.IsSafeInteger(n)
}

func describeValue(v lua.Value) string {
	if text, ok := lua.AsString(v); ok {
		return lua.Quote(text)
	}
	if n, ok := lua.AsNumber(v); ok {
		return string(lua.AppendExactNumber(nil, n))
	}
	return "a " + lua.TypeName(v)
}

func buildKeyHint(name string, validNames []string) string {
	if closestName := diag.FindClosestName(name, validNames); closestName != "" {
		return "did you mean " + closestName + "?"
	}
	return "use one of " + strings.Join(validNames, ", ")
}
