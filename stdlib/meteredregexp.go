package stdlib

import (
	"errors"
	"fmt"
	"iter"
	"regexp"
	"regexp/syntax"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/hferry/hferry/lua"
)

// A meteredRegexp is a regular expression whose matching is charged to the VM's step limit.
type meteredRegexp struct {
	*regexp.Regexp
	stepsPerByte int
	// compileResumable compiles any one character followed by the expression as group 1, so that a resumed
	// search evaluates ^ and \b in context.
	compileResumable func() (*regexp.Regexp, error)
}

const (
	maxInstructions   = 100_000 // bounds the memory of an expression, since counted repetition multiplies its size
	maxUnmeteredBytes = 1024    // the longest subject for FindAll, whose worst case is quadratic
)

func compileExpression(source string) (meteredRegexp, error) {
	tree, err := syntax.Parse(source, syntax.Perl)
	if syntaxErr := (*syntax.Error)(nil); errors.As(err, &syntaxErr) {
		return meteredRegexp{}, fmt.Errorf(
			"invalid regular expression: %s: %s",
			syntaxErr.Code,
			lua.Quote(syntaxErr.Expr),
		)
	}
	instructionCount := countInstructions(tree)
	if instructionCount > maxInstructions {
		return meteredRegexp{}, fmt.Errorf(
			"the regular expression has more than %d instructions after expanding repetitions",
			maxInstructions,
		)
	}
	compiled, err := regexp.Compile(source)
	compileResumable := sync.OnceValues(
		func() (*regexp.Regexp, error) { return regexp.Compile("(?s:.)(" + tree.String() + ")") },
	)
	return meteredRegexp{compiled, 2 + instructionCount/8, compileResumable}, err
}

func countInstructions(tree *syntax.Regexp) int {
	instructionCount := 1
	if tree.Op == syntax.OpLiteral {
		instructionCount = len(tree.Rune)
	}
	for _, subexpression := range tree.Sub {
		instructionCount += countInstructions(subexpression) * max(tree.Min, tree.Max, 1)
	}
	return instructionCount
}

// iterateMatches yields the bounds of each match and its groups.
func (e meteredRegexp) iterateMatches(c *lua.Call, s string) iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		if len(s) <= maxUnmeteredBytes {
			c.Step(len(s) * e.stepsPerByte)
			c.Alloc((len(s) + 1) * (e.NumSubexp() + 3) * 16)
			for _, bounds := range e.FindAllStringSubmatchIndex(s, -1) {
				if !yield(bounds) {
					return
				}
			}
			return
		}
		for from, lastEnd := 0, -1; from <= len(s); {
			bounds := e.findFrom(c, s, from)
			// An empty match adjacent to the previous match is skipped.
			if bounds == nil || bounds[1] != lastEnd && !yield(bounds) {
				return
			}
			from, lastEnd = bounds[1], bounds[1]
			if bounds[0] == from {
				_, width := utf8.DecodeRuneInString(s[from:])
				from += max(width, 1)
			}
		}
	}
}

// findFrom returns the first match at or after from, and counts each character read against the step limit.
func (e meteredRegexp) findFrom(c *lua.Call, s string, from int) []int {
	_, previousRuneSize := utf8.DecodeLastRuneInString(s[:from])
	reader := &meteredReader{strings.NewReader(s[from-previousRuneSize:]), c.VM, 2 * e.stepsPerByte}
	if from == 0 {
		return e.FindReaderSubmatchIndex(reader)
	}
	compileResumable, err := e.compileResumable()
	if err != nil {
		c.ArgErrorf(2, "the regular expression is too deeply nested")
	}
	bounds := compileResumable.FindReaderSubmatchIndex(reader)
	if bounds == nil {
		return nil
	}
	for i := range bounds {
		if bounds[i] >= 0 {
			bounds[i] += from - previousRuneSize
		}
	}
	return bounds[2:]
}

type meteredReader struct {
	text         *strings.Reader
	vm           *lua.VM
	stepsPerRune int
}

func (r *meteredReader) ReadRune() (rune, int, error) {
	r.vm.Step(r.stepsPerRune)
	return r.text.ReadRune()
}
