// Package pattern matches Lua 5.1's patterns.
//
// A Pattern is immutable and may be shared. A Matcher is used by one goroutine, does not recurse, and reports its
// steps so that it can be stopped. As in Lua, a malformed pattern is an error only when a match reaches that item.
// Lua 5.1 forbids a zero byte in a pattern, and silently ends the pattern there; here it is an ordinary byte.
package pattern

import (
	"errors"
	"strings"
)

// MaxCaptures is the maximum number of captures in a pattern.
const MaxCaptures = 32

// SizePerByte bounds the memory that a Pattern takes for each byte of its source.
const SizePerByte = 96

type opcode uint8

const (
	opLiteral       opcode = iota // the bytes of text
	opSingleByte                  // one byte of set
	opGreedy                      // from min to max bytes of set, longest first
	opPossessive                  // as opGreedy, without backtracking
	opLazy                        // any number of bytes of set, shortest first
	opSave                        // save the position in slot
	opBalance                     // %b with the two bytes of text
	opFrontier                    // %f
	opBackReference               // %1: a backreference to the capture that starts at slot
	opEnd                         // $
	opError                       // the pattern is malformed from here
)

type item struct {
	set      byteSet
	text     string
	min, max int
	op       opcode
	slot     uint8
}

// A CaptureKind is the type of a capture.
type CaptureKind uint8

// The kinds of capture.
const (
	Unfinished CaptureKind = iota // its parenthesis is never closed
	Text
	Position // ()
)

// A Pattern is a compiled pattern.
type Pattern struct {
	Captures []CaptureKind
	Anchored bool

	items            []item
	syntaxErr        error
	firstItem        *item // the first item that is not opSave, if any
	hasBackReference bool
}

const unbounded = int(^uint(0) >> 1)

// IsPlain reports whether source has no special characters, so that string.find takes it as text.
func IsPlain(source string) bool { return !strings.ContainsAny(source, "^$*+?.([%-") }

// Compile compiles a pattern for find, match and gsub, where a leading ^ anchors it.
func Compile(source string) *Pattern {
	rest, anchored := strings.CutPrefix(source, "^")
	p := CompileUnanchored(rest)
	p.Anchored = anchored
	return p
}

// CompileUnanchored compiles a pattern for gmatch, where ^ is an ordinary character.
func CompileUnanchored(source string) *Pattern {
	p := &Pattern{}
	for source != "" && p.syntaxErr == nil {
		source, p.syntaxErr = p.compileItem(source)
	}
	if p.syntaxErr != nil {
		p.appendItem(item{op: opError})
	}
	for i := len(p.items) - 1; i >= 0; i-- {
		it := &p.items[i]
		if it.op == opGreedy && canBePossessive(&it.set, p.firstItem) {
			it.op = opPossessive
		}
		if it.op != opSave {
			p.firstItem = it
		}
	}
	return p
}

// canBePossessive reports whether next, which follows a run of set, always fails on any byte of that run.
func canBePossessive(set *byteSet, next *item) bool {
	return next == nil || next.op == opEnd || next.needsByte() && !set.overlaps(&next.set)
}

// needsByte reports whether the item matches only at a byte of its set.
func (it *item) needsByte() bool { return it.min > 0 }

func (p *Pattern) appendItem(it item) { p.items = append(p.items, it) }

func (p *Pattern) compileItem(source string) (rest string, err error) {
	switch {
	case source[0] == '(':
		return p.openCapture(source[1:])
	case source[0] == ')':
		return source[1:], p.closeCapture()
	case source == "$":
		p.appendItem(item{op: opEnd})
		return "", nil
	case strings.HasPrefix(source, "%b"):
		if len(source) < 4 {
			return "", errors.New("unbalanced pattern")
		}
		p.appendItem(item{op: opBalance, text: source[2:4], set: newSingletonSet(source[2]), min: 1})
		return source[4:], nil
	case strings.HasPrefix(source, "%f"):
		if !strings.HasPrefix(source, "%f[") {
			return "", errors.New("missing '[' after '%f' in pattern")
		}
		set, rest, err := parseSet(source[2:])
		if err == nil {
			p.appendItem(item{op: opFrontier, set: set})
		}
		return rest, err
	case len(source) > 1 && source[0] == '%' && isDigit(source[1]):
		n := int(source[1]) - '1'
		if n < 0 || n >= len(p.Captures) || p.Captures[n] == Unfinished {
			return "", errors.New("invalid capture index")
		}
		p.hasBackReference = true
		p.appendItem(item{op: opBackReference, slot: uint8(2 * n)})
		return source[2:], nil
	}
	return p.compileRun(source)
}

func (p *Pattern) openCapture(source string) (rest string, err error) {
	if len(p.Captures) == MaxCaptures {
		return "", errors.New("too many captures")
	}
	p.appendItem(item{op: opSave, slot: uint8(2 * len(p.Captures))})
	kind := Unfinished
	rest, isPositionCapture := strings.CutPrefix(source, ")")
	if isPositionCapture {
		kind = Position
	}
	p.Captures = append(p.Captures, kind)
	return rest, nil
}

func (p *Pattern) closeCapture() error {
	for n := len(p.Captures) - 1; n >= 0; n-- {
		if p.Captures[n] == Unfinished {
			p.Captures[n] = Text
			p.appendItem(item{op: opSave, slot: uint8(2*n + 1)})
			return nil
		}
	}
	return errors.New("invalid pattern capture")
}

// compileRun compiles one character class and its quantifier.
func (p *Pattern) compileRun(source string) (rest string, err error) {
	set, rest, err := parseSet(source)
	if err != nil {
		return "", err
	}
	switch {
	case strings.HasPrefix(rest, "*"):
		p.appendItem(item{op: opGreedy, set: set, max: unbounded})
	case strings.HasPrefix(rest, "+"):
		p.appendItem(item{op: opGreedy, set: set, min: 1, max: unbounded})
	case strings.HasPrefix(rest, "?"):
		p.appendItem(item{op: opGreedy, set: set, max: 1})
	case strings.HasPrefix(rest, "-"):
		p.appendItem(item{op: opLazy, set: set, max: unbounded})
	default:
		p.appendSingleByte(set)
		return rest, nil
	}
	return rest[1:], nil
}

// maxLiteralLength keeps literal concatenation linear, and bounds the cost of one comparison to one step.
const maxLiteralLength = 32

func (p *Pattern) appendSingleByte(set byteSet) {
	c, isSingleByte := set.getSingleByte()
	lastIndex := len(p.items) - 1
	switch {
	case !isSingleByte:
		p.appendItem(item{op: opSingleByte, set: set, min: 1})
	case lastIndex >= 0 && p.items[lastIndex].op == opLiteral && len(p.items[lastIndex].text) < maxLiteralLength:
		p.items[lastIndex].text += string([]byte{c})
	default:
		p.appendItem(item{op: opLiteral, set: set, text: string([]byte{c}), min: 1})
	}
}
