package stdlib

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
)

// A setting is a value in `input` or `output`. Its read methods abort the job if the value is invalid.
type setting struct {
	c      *lua.Call
	script string
	path   string // "input.skip"
	value  lua.Value
}

func (s setting) abortInvalid(expected, example string) {
	s.c.Abort(diag.Errorf("%s: %s must be %s, not %s", s.script, s.path, expected, describeValue(s.value)).
		WithHint("write it as in %s", example))
}

func (s setting) newChild(name string, value lua.Value) setting {
	return setting{s.c, s.script, s.path + name, value}
}

func (s setting) readString() string {
	text, ok := lua.AsString(s.value)
	if !ok {
		s.abortInvalid("a string", `"text"`)
	}
	return text
}

func (s setting) readNonEmptyString() string {
	if s.readString() == "" {
		s.abortInvalid("a non-empty string", `"text"`)
	}
	return s.readString()
}

func (s setting) readChoice(choices ...string) string {
	choice := strings.ToLower(s.readString())
	if !slices.Contains(choices, choice) {
		s.c.Abort(diag.Errorf("%s: invalid %s %s", s.script, s.path, lua.Quote(s.readString())).
			WithHint("%s", buildKeyHint(choice, choices)))
	}
	return choice
}

func (s setting) readBool() bool {
	value, ok := lua.AsBool(s.value)
	if !ok {
		s.abortInvalid("true or false", "true, without quotes")
	}
	return value
}

func (s setting) readInteger(minimum, maximum int64) int64 {
	n, ok := convertToInteger(s.value)
	if !ok || n < minimum || n > maximum {
		s.abortInvalid("an integer of at least "+lua.FormatNumber(float64(minimum)), "1")
	}
	return n
}

func (s setting) readCount(minimum int64) int { return int(s.readInteger(minimum, math.MaxInt32)) }

func (s setting) readTable(example string) *lua.Table {
	t, ok := lua.AsTable(s.value)
	if !ok {
		s.abortInvalid("a table", example)
	}
	return t
}

func (s setting) readList(example string) []setting {
	items := []setting{}
	s.c.ForEach(s.readTable(example), func(key, value lua.Value) {
		if i, _ := lua.AsNumber(key); i != float64(len(items)+1) {
			s.abortInvalid("a list with no keys or gaps", example)
		}
		items = append(items, s.newChild("["+describeValue(key)+"]", value))
	})
	return items
}

func (s setting) readNames() []string {
	const example = `{ "id", "name" }`
	var names []string
	for _, item := range s.readList(example) {
		names = append(names, item.readString())
	}
	if names == nil {
		s.abortInvalid("a list of at least one name", example)
	}
	return names
}

type settingReaders map[string]func(setting)

func (s setting) readFields(readers settingReaders) {
	s.c.ForEach(s.readTable("{ key = value }"), func(key, value lua.Value) {
		name, _ := lua.ToText(key)
		readSetting, ok := readers[name]
		if !ok {
			s.c.Abort(diag.Errorf("%s: %s has no key %s", s.script, s.path, lua.Quote(name)).
				WithHint("%s", buildKeyHint(name, slices.Sorted(maps.Keys(readers)))))
		}
		readSetting(s.newChild("."+name, value))
	})
}

func (vm *VM) readSettings(c *lua.Call) {
	if input := c.Globals().GetString("input"); !lua.IsNil(input) {
		setting{c, vm.formatScriptName(), "input", input}.readFields(vm.Input.buildReaders())
	}
	if output := c.Globals().GetString("output"); !lua.IsNil(output) {
		vm.Output.readSettings(setting{c, vm.formatScriptName(), "output", output})
	}
}

// readFormatName returns one of Config.FormatNames, or any non-empty string if that is nil.
func (s setting) readFormatName() string {
	if names := getJobVM(s.c).script.config.FormatNames; names != nil {
		return s.readChoice(names...)
	}
	return s.readNonEmptyString()
}

func (in *Input) buildReaders() settingReaders {
	return settingReaders{
		"format":    func(s setting) { in.Format = s.readFormatName() },
		"separator": func(s setting) { in.Separator = s.readNonEmptyString() },
		"escapes": func(s setting) {
			if _, isText := lua.AsString(s.value); isText {
				in.SetEscapes(true, s.readChoice("quoted") == "quoted")
			} else {
				in.SetEscapes(s.readBool(), false)
			}
		},
		"quote": func(s setting) {
			switch s.value {
			case lua.False:
				in.Quote = new("")
			case lua.True:
				in.Quote = new(`"`)
			default:
				in.Quote = new(s.readString())
			}
		},
		"columns":     func(s setting) { in.Columns = s.readNames() },
		"header":      func(s setting) { in.Header = new(s.readBool()) },
		"skip":        func(s setting) { in.Skip = s.readCount(0) },
		"comment":     func(s setting) { in.Comment = s.readNonEmptyString() },
		"null":        func(s setting) { in.Null = new(s.readString()) },
		"charset":     func(s setting) { in.Charset = s.readNonEmptyString() },
		"rest":        func(s setting) { in.Rest = s.readBool() },
		"keep_null":   func(s setting) { in.KeepNull = s.readBool() },
		"start":       func(s setting) { in.Start = []byte(s.readString()) },
		"stop":        func(s setting) { in.Stop = []byte(s.readString()) },
		"prefix":      func(s setting) { in.Prefix = []byte(s.readString()) },
		"versions":    func(s setting) { in.Versions = s.readVersions() },
		"raw":         func(s setting) { in.Raw = s.readBool() },
		"filter":      func(s setting) { in.Filter = s.readString() },
		"sequential":  func(s setting) { in.Sequential = s.readBool() },
		"skip_footer": func(s setting) { in.SkipFooter = s.readCount(0) },
		"time_range":  func(s setting) { in.TimeRange = s.readTimeRange() },
		"prefixes": func(s setting) {
			in.Prefixes = [][]byte{}
			for _, item := range s.readList(`{ "a", "b" }`) {
				// an empty prefix would match every row
				in.Prefixes = append(in.Prefixes, []byte(item.readNonEmptyString()))
			}
		},
	}
}

func (s setting) readVersions() int {
	if n, _ := lua.AsNumber(s.value); n > math.MaxInt32 {
		return math.MaxInt32
	}
	return s.readCount(1)
}

func (s setting) readTimeRange() *TimeRange {
	const example = `{ from, to }, in milliseconds; to is exclusive, and may be math.huge`
	bounds := s.readList(example)
	if len(bounds) != 2 {
		s.abortInvalid("a list of two timestamps", example)
	}
	timeRange := &TimeRange{Min: bounds[0].readInteger(0, math.MaxInt64), Max: math.MaxInt64}
	if n, _ := lua.AsNumber(bounds[1].value); !math.IsInf(n, 1) {
		timeRange.Max = bounds[1].readInteger(timeRange.Min, math.MaxInt64)
	}
	return timeRange
}

func (out *Output) buildReaders() settingReaders {
	return settingReaders{
		"table":    func(s setting) { out.Table = s.readNonEmptyString() },
		"columns":  func(s setting) { out.Columns = s.readNames() },
		"formulas": func(s setting) { out.Formulas = s.readChoice("keep", "escape") },
		"families": func(s setting) { out.Families = s.readFamilies() },

		"unique_keys": func(s setting) { out.UniqueKeys = s.readBool() },
	}
}

// readFamilies reads { info = { ... } }, in which a bare name declares a family with default options.
func (s setting) readFamilies() map[string]FamilyOptions {
	families := map[string]FamilyOptions{}
	s.c.ForEach(s.readTable(`{ info = { compression = "zstd" } }`), func(key, value lua.Value) {
		var options FamilyOptions
		name, hasOptions := lua.AsString(key)
		if hasOptions {
			s.newChild("."+lua.EscapeUnprintable(name), value).readFields(options.buildReaders())
		} else {
			name = s.newChild("["+describeValue(key)+"]", value).readString()
		}
		if invalidReason := validateFamilyName(name); invalidReason != "" {
			s.c.Abort(diag.Errorf("%s: %s: invalid column family name %s: %s",
				s.script, s.path, lua.Quote(name), invalidReason).WithHint("use a plain name, such as info"))
		}
		families[name] = options
	})
	return families
}

func (f *FamilyOptions) buildReaders() settingReaders {
	return settingReaders{
		"compression": func(s setting) { f.Compression = s.readNonEmptyString() },
		"encoding":    func(s setting) { f.Encoding = s.readNonEmptyString() },
		"bloom":       func(s setting) { f.Bloom = s.readNonEmptyString() },
		"block_size":  func(s setting) { f.BlockSize = s.readCount(1) },
		"versions":    func(s setting) { f.Versions = s.readVersions() },
		"ttl":         func(s setting) { f.TTL = s.readCount(1) },
	}
}
