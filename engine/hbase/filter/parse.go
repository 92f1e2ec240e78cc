package filter

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	maxLength = 1 << 20
	maxDepth  = 100
)

// The grammar is that of HBase's ParseFilter, but it is case-insensitive and allows line breaks:
//
//	or     = and { "OR" and }
//	and    = unary { "AND" unary }
//	unary  = "SKIP" unary | "(" or ")" | NAME "(" [ argument { "," argument } ] ")"
type parser struct {
	text      string
	offset    int
	depth     int
	jobWrites bool
}

// A syntaxError is an error at a byte offset in a filter string.
type syntaxError struct {
	text        string
	offset      int
	cause, hint string
}

func (e *syntaxError) Error() string {
	return fmt.Sprintf("filter, at character %d: %s", utf8.RuneCountInString(e.text[:e.offset])+1, e.cause)
}

// ListHints implements diag.Hinter.
func (e *syntaxError) ListHints() []string {
	return []string{e.hint}
}

func (p *parser) newSyntaxError(offset int, hint, format string, arguments ...any) error {
	return &syntaxError{p.text, offset, fmt.Sprintf(format, arguments...), hint}
}

const syntaxHint = "write a filter as the HBase shell takes it, such as PrefixFilter('2024') AND ValueFilter(=, " +
	"'binary:x')"

func parseFilter(text string, jobWrites bool) (node, error) {
	p := &parser{text: text, jobWrites: jobWrites}
	if len(text) > maxLength {
		return nil, p.newSyntaxError(
			0,
			"for many keys, use input.prefixes",
			"the filter is longer than %d bytes",
			maxLength,
		)
	}
	root, err := p.parseOr()
	if err == nil && p.skipSpace() < len(text) {
		err = p.newUnexpectedTokenError("AND or OR")
	}
	return root, err
}

func (p *parser) newUnexpectedTokenError(expected string) error {
	if p.skipSpace() == len(p.text) {
		return p.newSyntaxError(p.offset, syntaxHint, "unexpected end of filter, expected %s", expected)
	}
	return p.newSyntaxError(p.offset, syntaxHint, "unexpected %.20q, expected %s", p.text[p.offset:], expected)
}

// skipSpace skips whitespace, and returns the new offset.
func (p *parser) skipSpace() int {
	p.offset = len(p.text) - len(strings.TrimLeft(p.text[p.offset:], " \t\r\n"))
	return p.offset
}

func (p *parser) acceptByte(delimiter byte) bool {
	if p.skipSpace() < len(p.text) && p.text[p.offset] == delimiter {
		p.offset++
		return true
	}
	return false
}

// peekWord returns the text up to the next whitespace or punctuation, without consuming it.
func (p *parser) peekWord() string {
	rest := p.text[p.skipSpace():]
	if end := strings.IndexAny(rest, " \t\r\n(),'"); end >= 0 {
		return rest[:end]
	}
	return rest
}

func (p *parser) acceptKeyword(word string) bool {
	actualWord := p.peekWord()
	if !strings.EqualFold(actualWord, word) {
		return false
	}
	p.offset += len(actualWord)
	return true
}

func (p *parser) parseOr() (node, error) {
	operands, err := p.parseList("OR", p.parseAnd)
	if len(operands) == 1 {
		return operands[0], err
	}
	return orNode(operands), err
}

func (p *parser) parseAnd() (node, error) {
	operands, err := p.parseList("AND", p.parseUnary)
	var conjuncts []node
	for _, operandNode := range operands {
		conjuncts = append(conjuncts, listConjuncts(operandNode)...)
	}
	return newConjunction(conjuncts), err
}

func (p *parser) parseList(operator string, parseOperand func() (node, error)) (operands []node, err error) {
	for hasMore := true; hasMore; hasMore = p.acceptKeyword(operator) {
		operandNode, err := parseOperand()
		if err != nil {
			return nil, err
		}
		operands = append(operands, operandNode)
	}
	return operands, nil
}

func (p *parser) parseUnary() (node, error) {
	start := p.skipSpace()
	p.depth++
	if p.depth > maxDepth {
		return nil, p.newSyntaxError(
			start,
			"use fewer parentheses",
			"the filter is nested more than %d levels deep",
			maxDepth,
		)
	}
	defer func() { p.depth-- }()
	switch {
	case p.acceptKeyword("WHILE"):
		return nil, p.newSyntaxError(start,
			"end the scan with --stop or input.stop, or test each row with --where or in map",
			"WHILE is reset in each region, so its result would depend on where the table is split")
	case p.acceptKeyword("SKIP"):
		inner, err := p.parseUnary()
		if err == nil && containsNode(inner, isRowFilter) {
			err = p.newSyntaxError(start, "omit SKIP: such a filter already drops whole rows",
				"SKIP works only on filters of single cells, and HBase would ignore the test of the row")
		}
		return skipNode{inner}, err
	case p.acceptByte('('):
		inner, err := p.parseOr()
		if err == nil && !p.acceptByte(')') {
			err = p.newUnexpectedTokenError(`")"`)
		}
		return inner, err
	}
	return p.parseCall()
}

func (p *parser) parseCall() (node, error) {
	c := &call{parser: p, start: p.skipSpace(), name: p.peekWord()}
	if c.name == "" {
		return nil, p.newUnexpectedTokenError("a filter")
	}
	definition, err := c.findDefinition()
	if err != nil {
		return nil, err
	}
	p.offset += len(c.name)
	if !p.acceptByte('(') {
		return nil, p.newUnexpectedTokenError(`"("`)
	}
	for !p.acceptByte(')') {
		if len(c.arguments) > 0 && !p.acceptByte(',') {
			return nil, p.newUnexpectedTokenError(`"," or ")"`)
		}
		nextArgument, err := p.parseArgument()
		if err != nil {
			return nil, err
		}
		c.arguments = append(c.arguments, nextArgument)
	}
	return c.buildFilterNode(definition)
}

// An argument is a bare word, or text in single quotes, within which a quote is doubled.
type argument struct {
	offset int
	text   string
	quoted bool
}

func (p *parser) parseArgument() (argument, error) {
	start := p.skipSpace()
	if !p.acceptByte('\'') {
		word := p.peekWord()
		if word == "" {
			return argument{}, p.newUnexpectedTokenError("an argument")
		}
		p.offset += len(word)
		return argument{offset: start, text: word}, nil
	}
	for {
		end := strings.IndexByte(p.text[p.offset:], '\'')
		if end < 0 {
			return argument{}, p.newSyntaxError(
				start,
				"close it; a quote inside is written twice",
				"unterminated quoted string",
			)
		}
		p.offset += end + 1
		if !strings.HasPrefix(p.text[p.offset:], "'") {
			return argument{start, strings.ReplaceAll(p.text[start+1:p.offset-1], "''", "'"), true}, nil
		}
		p.offset++
	}
}

// unescape decodes each \xNN, as the shell's double quotes do. Other backslashes are literal.
func unescape(text string) []byte {
	decoded := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		if strings.HasPrefix(text[i:], `\x`) && i+4 <= len(text) {
			if b, err := strconv.ParseUint(text[i+2:i+4], 16, 8); err == nil {
				decoded = append(decoded, byte(b))
				i += 3
				continue
			}
		}
		decoded = append(decoded, text[i])
	}
	return decoded
}
