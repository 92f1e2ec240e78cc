package calendar

import (
	"time"

	"github.com/hferry/hferry/lua/diag"
)

// ParseAlternatives reads text with every layout that matches it, and returns an error unless all results are
// the same timestamp. The order of layouts, which must not be empty, affects only the error message.
func ParseAlternatives(layouts []*Layout, text string, opts Options) (int64, error) {
	// A layout that fails only because an option is missing still matches; otherwise another would be chosen silently.
	permissiveOptions := Options{Zone: opts.Zone, DST: Earlier, Truncate: true}
	var result int64
	matchIndex := -1
	for i, layout := range layouts {
		epochMillis, err := layout.Parse(text, opts)
		if err != nil {
			if _, mismatchErr := layout.Parse(text, permissiveOptions); mismatchErr == nil || len(layouts) == 1 {
				return 0, err
			}
			continue
		}
		if matchIndex >= 0 && epochMillis != result {
			return 0, diag.Errorf("it is ambiguous: format %d gives %s, and format %d gives %s",
				matchIndex+1, AppendISO(nil, time.UnixMilli(result).UTC()),
				i+1, AppendISO(nil, time.UnixMilli(epochMillis).UTC())).
				WithHint("list only the formats that this input uses, or select one by another column")
		}
		result, matchIndex = epochMillis, i
	}
	if matchIndex < 0 {
		return 0, diag.Errorf("it is not a valid time in any of the formats").
			WithHint("add its format to the list")
	}
	return result, nil
}
