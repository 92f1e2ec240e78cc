package filter

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/tsuna/gohbase/filter"
)

const (
	binaryComparator       = "binary"
	binaryPrefixComparator = "binaryprefix"
	substringComparator    = "substring"
	regexComparator        = "regexstring"
	regexNoCaseComparator  = "regexstringnocase"
)

var operators = map[string]filter.CompareType{
	"<":  filter.Less,
	"<=": filter.LessOrEqual,
	"=":  filter.Equal,
	"!=": filter.NotEqual,
	">=": filter.GreaterOrEqual,
	">":  filter.Greater,
}

// A comparison is an operator and a comparator, such as `>=, 'binary:m'`.
type comparison struct {
	operator   filter.CompareType
	comparator string
	operand    []byte
	pattern    *pattern
}

// A pattern is a Java regular expression. err is set if it has no Go equivalent, so that only a server can run it.
type pattern struct {
	compiled *regexp.Regexp
	err      error
}

func (c *call) parseComparison() comparison {
	operatorArgument, comparatorArgument := c.nextArgument(), c.parseQuoted()
	operator, ok := operators[operatorArgument.text]
	if !ok || operatorArgument.quoted {
		c.recordError(
			operatorArgument.offset,
			"use <, <=, =, !=, >= or >, with no quotes",
			"%.40q is not an operator",
			operatorArgument.text,
		)
	}
	name, operand, found := strings.Cut(comparatorArgument.text, ":")
	result := comparison{operator: operator, comparator: strings.ToLower(name), operand: unescape(operand)}
	switch result.comparator {
	case binaryComparator, binaryPrefixComparator:
		if found {
			return result
		}
	case substringComparator:
		result.operand = bytes.ToLower(result.operand)
		operand = string(unescape(operand))
	case regexComparator, regexNoCaseComparator:
		result.operand, result.pattern = []byte(operand), new(pattern)
		result.pattern.compiled, result.pattern.err = compileJavaRegexp(
			operand,
			result.comparator == regexNoCaseComparator,
		)
		if result.pattern.err != nil {
			result.pattern.err = c.parser.newSyntaxError(comparatorArgument.offset,
				"keep to the syntax that Java and RE2 share, or test the value with --where or in map",
				"this regular expression can't be run outside a region server: %v", result.pattern.err)
		}
	default:
		found = false
	}
	switch {
	case !found:
		c.recordError(
			comparatorArgument.offset,
			"start it with binary:, binaryprefix:, substring:, regexstring: or regexstringnocase:",
			"%.40q names no comparator",
			comparatorArgument.text,
		)
	case operator != filter.Equal && operator != filter.NotEqual:
		c.recordError(operatorArgument.offset, "use = or !=", "%s has no order", result.comparator)
	case !utf8.ValidString(operand):
		c.recordError(
			comparatorArgument.offset,
			"for bytes, use binary: or binaryprefix:",
			"comparator %s requires text, but the operand is not UTF-8",
			result.comparator,
		)
	}
	return result
}

func (c comparison) matches(value []byte) bool {
	order := 1
	switch c.comparator {
	case binaryComparator:
		order = bytes.Compare(value, c.operand)
	case binaryPrefixComparator:
		order = bytes.Compare(value[:min(len(value), len(c.operand))], c.operand)
	case substringComparator:
		if bytes.Contains(bytes.ToLower(value), c.operand) {
			order = 0
		}
	default:
		if c.pattern.compiled.Match(value) {
			order = 0
		}
	}
	switch c.operator {
	case filter.Less:
		return order < 0
	case filter.LessOrEqual:
		return order <= 0
	case filter.Equal:
		return order == 0
	case filter.NotEqual:
		return order != 0
	case filter.GreaterOrEqual:
		return order >= 0
	}
	return order > 0
}

// checkClientSupport returns an error if c cannot be evaluated in the client.
func (c comparison) checkClientSupport() error {
	if c.pattern != nil {
		return c.pattern.err
	}
	return nil
}

func (c comparison) toServerComparator() filter.Comparator {
	const ignoreCase, dotAll = 2, 32 // java.util.regex.Pattern's CASE_INSENSITIVE and DOTALL flags
	switch c.comparator {
	case binaryComparator:
		return filter.NewBinaryComparator(filter.NewByteArrayComparable(c.operand))
	case binaryPrefixComparator:
		return filter.NewBinaryPrefixComparator(filter.NewByteArrayComparable(c.operand))
	case substringComparator:
		return filter.NewSubstringComparator(string(c.operand))
	case regexNoCaseComparator:
		return filter.NewRegexStringComparator(string(c.operand), ignoreCase|dotAll, "UTF-8", "JAVA")
	}
	return filter.NewRegexStringComparator(string(c.operand), dotAll, "UTF-8", "JAVA")
}

func (c comparison) toCompareFilter() *filter.CompareFilter {
	return filter.NewCompareFilter(c.operator, c.toServerComparator())
}

var (
	// Java and Go interpret these differently: flags other than i and s, \v, and octal or back references.
	ambiguousSyntaxPattern = regexp.MustCompile(`^(\(\?[is-]*[mU]|\(\?[is]*-[is]*s|\\[v0-9])`)
	caseFlagPattern        = regexp.MustCompile(`\(\?s*i`)
	nonASCIIPattern        = regexp.MustCompile(`[^\x00-\x7F]|\\x[{89a-fA-F]|\\[pP]`)
)

// compileJavaRegexp returns the Go equivalent of a Java regular expression, or an error for syntax on which they
// differ.
func compileJavaRegexp(source string, ignoreCase bool) (*regexp.Regexp, error) {
	if (ignoreCase || caseFlagPattern.MatchString(source)) && nonASCIIPattern.MatchString(source) {
		return nil, errors.New("Java ignores the case of ASCII letters only") //nolint:staticcheck // a name
	}
	var translated strings.Builder
	translated.WriteString("(?s)")
	if ignoreCase {
		translated.WriteString("(?i)")
	}
	inClass := false
	for rest := source; rest != ""; {
		token := rest[:1]
		switch {
		case strings.HasPrefix(rest, `\Q`):
			quoted, after, _ := strings.Cut(rest[2:], `\E`)
			translated.WriteString(regexp.QuoteMeta(quoted))
			rest = after
			continue
		case token == `\`:
			token = rest[:min(2, len(rest))]
		case strings.HasPrefix(rest, "[^]"), strings.HasPrefix(rest, "[]"):
			token = rest[:strings.IndexByte(rest, ']')+1]
		}
		if found := ambiguousSyntaxPattern.FindString(
			rest[:min(len(rest), 16)],
		); found != "" &&
			(!inClass || found[0] == '\\') {
			return nil, fmt.Errorf("Java and RE2 differ on %q", found) //nolint:staticcheck // a name
		}
		if inClass && (token[0] == '[' || token == `\S` || strings.HasPrefix(rest, "&&")) {
			return nil, fmt.Errorf("Java and RE2 differ on %.2q in a class", rest) //nolint:staticcheck // a name
		}
		rest = rest[len(token):]
		switch {
		case token == `\s` && inClass:
			token = `\t-\r `
		case token == `\s`:
			token = `[\t-\r ]`
		case token == `\S`:
			token = `[^\t-\r ]`
		case token == "$" && !inClass:
			token = `(?:(?:\r\n|[\n\r\x{85}\x{2028}\x{2029}])?\z)` // Java's $ also matches before a final newline
		case token[0] == '[':
			inClass = true
		case token == "]":
			inClass = false
		}
		translated.WriteString(token)
	}
	return regexp.Compile(translated.String())
}
