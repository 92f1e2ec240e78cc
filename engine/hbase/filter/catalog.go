package filter

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tsuna/gohbase/filter"

	"github.com/hferry/hferry/lua/diag"
)

// A filterDefinition describes one of the filters of HBase's ParseFilter.
type filterDefinition struct {
	name, parameters string
	argumentCounts   []int // valid argument counts; nil for one or more
	buildFilterNode  func(*call) node
}

const comparisonParameters = "=, 'binary:VALUE'"

var filterDefinitions = []filterDefinition{
	{
		"KeyOnlyFilter",
		"[LENGTH_AS_VALUE]",
		[]int{0, 1},
		func(c *call) node { return keyOnly{c.hasArgument() && c.parseBool()} },
	},
	{"FirstKeyOnlyFilter", "", []int{0}, func(*call) node { return firstKeyOnly{} }},
	// The next two filters are translated to RowFilters. HBase's classes keep state across rows, which affects the
	// result inside an OR.
	{
		"PrefixFilter",
		"'PREFIX'",
		[]int{1},
		func(c *call) node {
			return rowKeyNode{comparison{filter.Equal, binaryPrefixComparator, c.parseBytes(), nil}}
		},
	},
	{
		"InclusiveStopFilter",
		"'KEY'",
		[]int{1},
		func(c *call) node {
			return rowKeyNode{comparison{filter.LessOrEqual, binaryComparator, c.parseBytes(), nil}}
		},
	},
	{"RowFilter", comparisonParameters, []int{2}, func(c *call) node { return rowKeyNode{c.parseComparison()} }},
	{"FamilyFilter", comparisonParameters, []int{2}, func(c *call) node { return familyNode{c.parseComparison()} }},
	{
		"QualifierFilter",
		comparisonParameters,
		[]int{2},
		func(c *call) node { return qualifierNode{c.parseComparison()} },
	},
	{"ValueFilter", comparisonParameters, []int{2}, func(c *call) node { return valueNode{c.parseComparison()} }},
	{"ColumnPrefixFilter", "'PREFIX'", []int{1}, buildColumnPrefixes},
	{"MultipleColumnPrefixFilter", "'PREFIX', ...", nil, buildColumnPrefixes},
	{"ColumnRangeFilter", "'MIN', INCLUSIVE, 'MAX', INCLUSIVE", []int{4}, func(c *call) node {
		return columnRange{
			min:          c.parseBytes(),
			minInclusive: c.parseBool(),
			max:          c.parseBytes(),
			maxInclusive: c.parseBool(),
		}
	}},
	{"ColumnPaginationFilter", "LIMIT, OFFSET", []int{2}, func(c *call) node {
		limit := c.parseInteger(math.MaxInt32)
		return pagination{int32(limit), int32(c.parseInteger(math.MaxInt32 - limit))}
	}},
	{"TimestampsFilter", "MILLISECONDS, ...", nil, buildTimestamps},
	{
		"SingleColumnValueFilter",
		singleColumnParameters,
		[]int{4, 6},
		func(c *call) node { return buildSingleColumn(c, false) },
	},
	{
		"SingleColumnValueExcludeFilter",
		singleColumnParameters,
		[]int{4, 6},
		func(c *call) node { return buildSingleColumn(c, true) },
	},
	{
		"ColumnValueFilter",
		"'FAMILY', 'QUALIFIER', " + comparisonParameters,
		[]int{4},
		func(c *call) node { return columnValue{c.parseColumn(), c.parseComparison()} },
	},
	{
		"DependentColumnFilter",
		"'FAMILY', 'QUALIFIER' [, DROP_IT [, " + comparisonParameters + "]]",
		[]int{2, 3, 5},
		buildDependent,
	},
}

const singleColumnParameters = "'FAMILY', 'QUALIFIER', " + comparisonParameters + " [, DROP_IF_MISSING, " +
	"LATEST_VERSION_ONLY]"

func buildColumnPrefixes(c *call) node {
	var values [][]byte
	for c.hasArgument() {
		values = append(values, c.parseBytes())
	}
	slices.SortFunc(values, bytes.Compare)
	// With the overlapping prefixes 'a' and 'ab', HBase's filter would skip the qualifier "ac".
	var minimalPrefixes columnPrefixes
	for _, prefix := range values {
		if len(minimalPrefixes) == 0 || !bytes.HasPrefix(prefix, minimalPrefixes[len(minimalPrefixes)-1]) {
			minimalPrefixes = append(minimalPrefixes, prefix)
		}
	}
	return minimalPrefixes
}

func buildTimestamps(c *call) node {
	var values timestamps
	for c.hasArgument() {
		values = append(values, c.parseInteger(math.MaxInt64))
	}
	slices.Sort(values)
	return values
}

func buildSingleColumn(c *call, exclude bool) node {
	filterNode := singleColumn{
		column:     c.parseColumn(),
		comparison: c.parseComparison(),
		latestOnly: true,
		exclude:    exclude,
	}
	if c.hasArgument() {
		filterNode.dropIfMissing, filterNode.latestOnly = c.parseBool(), c.parseBool()
	} else if c.parser.jobWrites {
		c.recordError(
			c.start,
			"add two arguments: `true, true` to omit such rows, or `false, true` to include them",
			"%s does not specify how to handle rows without %q. HBase passes them all, and this job writes",
			c.name,
			filterNode.column,
		)
	}
	return filterNode
}

func buildDependent(c *call) node {
	filterNode := dependentColumnNode{column: c.parseColumn(), dropDependentColumn: c.hasArgument() && c.parseBool()}
	if c.hasArgument() {
		filterNode.comparison = new(c.parseComparison())
	}
	return filterNode
}

// A call is a filter's name and arguments, which are consumed in order. err is the first error.
type call struct {
	parser    *parser
	start     int
	name      string
	usage     string
	arguments []argument
	err       error
}

func (c *call) findDefinition() (*filterDefinition, error) {
	switch strings.ToLower(c.name) {
	case "pagefilter":
		return nil, c.parser.newSyntaxError(c.start, "use --limit with scan, -n with preview, or --stop",
			"PageFilter counts the rows of each region separately, so its result would depend on where the table "+
				"is split")
	case "columncountgetfilter":
		return nil, c.parser.newSyntaxError(c.start,
			"for the first N columns of each row, use ColumnPaginationFilter(N, 0)",
			"ColumnCountGetFilter is for Gets: in a scan it ends each region at its first wide row")
	}
	names := make([]string, len(filterDefinitions))
	for i := range filterDefinitions {
		names[i] = filterDefinitions[i].name
		if strings.EqualFold(names[i], c.name) {
			return &filterDefinitions[i], nil
		}
	}
	hint := "use one of " + strings.Join(names, ", ")
	if suggestion := diag.FindClosestName(c.name, names); suggestion != "" {
		hint = "did you mean " + suggestion + "?"
	}
	return nil, c.parser.newSyntaxError(c.start, hint, "there is no filter %.40q", c.name)
}

func (c *call) buildFilterNode(definition *filterDefinition) (node, error) {
	c.name, c.usage = definition.name, "write "+definition.name+"("+definition.parameters+")"
	if number := len(
		c.arguments,
	); !slices.Contains(definition.argumentCounts, number) &&
		(definition.argumentCounts != nil || number == 0) {
		return nil, c.parser.newSyntaxError(
			c.start,
			c.usage,
			"%s has the wrong number of arguments (%d)",
			c.name,
			number,
		)
	}
	filterNode := definition.buildFilterNode(c)
	return filterNode, c.err
}

func (c *call) recordError(offset int, hint, format string, arguments ...any) {
	c.err = cmp.Or(c.err, c.parser.newSyntaxError(offset, hint, format, arguments...))
}

func (c *call) hasArgument() bool { return len(c.arguments) > 0 }

func (c *call) nextArgument() argument {
	first := c.arguments[0]
	c.arguments = c.arguments[1:]
	return first
}

func (c *call) parseQuoted() argument {
	parsedArgument := c.nextArgument()
	if !parsedArgument.quoted {
		c.recordError(parsedArgument.offset, c.usage, "%.40q should be in single quotes", parsedArgument.text)
	}
	return parsedArgument
}

func (c *call) parseBytes() []byte { return unescape(c.parseQuoted().text) }

func (c *call) parseColumn() column { return column{string(c.parseBytes()), string(c.parseBytes())} }

func (c *call) parseBool() bool {
	parsedArgument := c.nextArgument()
	value := strings.EqualFold(parsedArgument.text, "true")
	if parsedArgument.quoted || !value && !strings.EqualFold(parsedArgument.text, "false") {
		c.recordError(
			parsedArgument.offset,
			c.usage,
			"%.40q should be true or false, with no quotes",
			parsedArgument.text,
		)
	}
	return value
}

func (c *call) parseInteger(maxValue int64) int64 {
	parsedArgument := c.nextArgument()
	number, err := strconv.ParseInt(parsedArgument.text, 10, 64)
	if parsedArgument.quoted || err != nil || number < 0 || number > maxValue {
		c.recordError(
			parsedArgument.offset,
			c.usage,
			"%.40q must be an integer from 0 to %d, with no quotes",
			parsedArgument.text,
			maxValue,
		)
		return 0
	}
	return number
}
