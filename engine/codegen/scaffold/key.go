package scaffold

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/hferry/hferry/engine/codegen/luatext"
	"github.com/hferry/hferry/engine/source/file/text"
	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
)

// A keyCandidate is a Lua expression for the row key, with its statistics over the sample.
type keyCandidate struct {
	expression    string
	column        string   // set if the key is a single column, which then needs no cell
	values        []string // the key of each sampled row; empty if the row has no key
	distinctCount int
	score         int // higher if the name and values are typical of a key
	note          string
}

var (
	keyNamePattern   = regexp.MustCompile(`(?i)^(_?id|(row_?)?key|pk|uuid|guid|sku)$`)
	keySuffixPattern = regexp.MustCompile(`(?i:[^a-z](id|key|no|number|code))$|[a-z](Id|ID|Key)$`)
	fractionPattern  = regexp.MustCompile(`^-?\d*[.,]\d+$`)
)

// chooseKey prefers a column that is unique in the sample, then a pair of columns that is unique.
func chooseKey(inputSample *sample) (keyCandidate, error) {
	candidates := listKeyCandidates(inputSample)
	if len(candidates) == 0 {
		return keyCandidate{}, diag.Errorf("no column of the sampled rows has a value that is usable as a row key").
			WithHint("use an input whose first rows have non-empty scalar values")
	}
	if inputSample.layout.Format == text.Lines {
		return keyCandidate{
			expression: "hash.md5(row.line)",
			values:     candidates[0].values,
			note:       "the row key is a hash of the line, so equal lines become one row",
		}, nil
	}
	slices.SortStableFunc(candidates, func(a, b keyCandidate) int { return b.score - a.score })
	isUnique := func(k keyCandidate) bool { return k.distinctCount == len(inputSample.rows) }
	preferred := slices.DeleteFunc(slices.Clone(candidates), func(k keyCandidate) bool { return k.score < 0 })
	if len(preferred) > 0 && preferred[0].score >= 4 && 10*preferred[0].distinctCount >= 9*len(inputSample.rows) {
		preferred = preferred[:1] // an id with a few duplicates is a likelier key than a coincidentally unique column
	} else {
		topCandidates := preferred[:min(len(preferred), 8)]
		for i, a := range topCandidates {
			for _, b := range topCandidates[i+1:] {
				preferred = append(preferred, concatenateKeys(a, b))
			}
		}
	}
	if len(preferred) == 0 {
		preferred = candidates
	}
	bestCandidate := slices.MaxFunc(
		preferred,
		func(a, b keyCandidate) int { return cmp.Compare(a.distinctCount, b.distinctCount) },
	)
	bestCandidate.note = fmt.Sprintf(
		"the row key is %s, which differs in each of the first %d rows",
		bestCandidate.expression,
		len(inputSample.rows),
	)
	if !isUnique(bestCandidate) {
		bestCandidate.note = fmt.Sprintf("the row key is %s, but it has only %d values in the first %d rows, so the "+
			"job will "+
			"fail until you change the key or remove unique_keys",
			bestCandidate.expression, bestCandidate.distinctCount, len(inputSample.rows))
	}
	return bestCandidate, nil
}

// listKeyCandidates returns the columns, and the fields of map columns, that have a scalar value in some row.
func listKeyCandidates(inputSample *sample) (keys []keyCandidate) {
	index := map[string]int{}
	var addCandidates func(row int, table, parent string, nested *lua.Nested)
	addCandidates = func(row int, table, parent string, nested *lua.Nested) {
		for i, value := range nested.Values {
			name := nested.Keys[i]
			expression := luatext.FormatIndex(table, name.Text)
			if value.Kind == lua.Map && table == "row" {
				addCandidates(row, expression, name.Text, value.Nested)
			}
			valueText := value.Text
			if value.Kind == lua.Number {
				valueText = string(lua.AppendExactNumber(nil, value.Number))
			}
			if _, isIndexed := index[expression]; valueText == "" || name.Kind != lua.String ||
				!isIndexed && len(keys) == 200 {
				continue
			} else if !isIndexed {
				k := keyCandidate{
					expression: expression,
					values:     make([]string, len(inputSample.rows)),
					score:      scoreKeyName(name.Text) + scoreKeyName(parent)/2,
				}
				if table == "row" {
					k.column = name.Text
				}
				index[expression] = len(keys)
				keys = append(keys, k)
			}
			k := &keys[index[expression]]
			k.values[row] = valueText
			if len(valueText) > 100 || fractionPattern.MatchString(valueText) {
				k.score = -1
			}
		}
	}
	for i := range inputSample.rows {
		addCandidates(i, "row", "", listColumns(&inputSample.rows[i]))
	}
	for i := range keys {
		keys[i].countDistinct()
	}
	return keys
}

func scoreKeyName(name string) int {
	switch name = strings.TrimSpace(name); {
	case keyNamePattern.MatchString(name):
		return 6
	case keySuffixPattern.MatchString(name):
		return 4
	}
	return 0
}

func (k *keyCandidate) countDistinct() {
	seenValues := map[string]bool{"": true}
	for _, value := range k.values {
		seenValues[value] = true
	}
	k.distinctCount = len(seenValues) - 1
}

func concatenateKeys(a, b keyCandidate) keyCandidate {
	joined := keyCandidate{
		expression: a.expression + ` .. "|" .. ` + b.expression,
		values:     make([]string, len(a.values)),
	}
	for i := range joined.values {
		if a.values[i] != "" && b.values[i] != "" {
			joined.values[i] = a.values[i] + "|" + b.values[i]
		}
	}
	joined.countDistinct()
	return joined
}
