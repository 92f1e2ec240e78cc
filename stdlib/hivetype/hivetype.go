// Package hivetype parses the names of Hive's types, and converts values to those types without changing them.
package hivetype

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A Kind is a type without its parameters.
type Kind uint8

// The values of Kind.
const (
	Boolean Kind = iota
	TinyInt
	SmallInt
	Int
	BigInt
	Float
	Double
	Decimal
	String // also varchar and char
	Binary
	Date
	Timestamp
	Instant // timestamp with local time zone
	Array
	Map
	Struct
)

// Hive's limits, and hferry's limit on nesting depth.
const (
	maxPrecision     = 38
	maxCharLength    = 255
	maxVarcharLength = 65535
	maxDepth         = 50
)

// A Type is a parsed type name. It is immutable.
type Type struct {
	Kind             Kind
	Precision, Scale int      // set only for Kind Decimal
	MaxLength        int      // of a varchar or char, in characters; 0 for any other type
	Children         []*Type  // an Array's element, a Map's key and value, or a Struct's fields
	FieldNames       []string // set only for Kind Struct

	name string
}

// String returns the name that the type was parsed from.
func (t *Type) String() string { return t.name }

var kinds = map[string]Kind{
	"boolean": Boolean, "tinyint": TinyInt, "smallint": SmallInt, "int": Int, "integer": Int, "bigint": BigInt,
	"float": Float, "double": Double, "decimal": Decimal, "numeric": Decimal, "dec": Decimal,
	"string": String, "varchar": String, "char": String, "binary": Binary, "date": Date, "timestamp": Timestamp,
	"array": Array, "map": Map, "struct": Struct,
}

var tokenPattern = regexp.MustCompile("[\\pL\\pN_]+|`(?:[^`]|``)+`|\\S")

// A parser records its first error in err, and then discards the remaining tokens.
type parser struct {
	text   string
	tokens [][]int // the start and end of each remaining token in text
	end    int     // end offset in text of the last consumed token
	err    error
}

// Parse reads a type name such as "map<string,decimal(12,2)>", in any letter case.
func Parse(name string) (*Type, error) {
	p := &parser{text: name, tokens: tokenPattern.FindAllStringIndex(name, -1)}
	t := p.parseType(0)
	if len(p.tokens) > 0 {
		p.recordSyntaxError("the end of the type")
	}
	if p.err != nil {
		return nil, p.err
	}
	return t, nil
}

func (p *parser) peekToken() string {
	if len(p.tokens) == 0 {
		return ""
	}
	return p.text[p.tokens[0][0]:p.tokens[0][1]]
}

func (p *parser) acceptToken(token string) bool {
	if len(p.tokens) == 0 || !strings.EqualFold(p.peekToken(), token) {
		return false
	}
	p.end, p.tokens = p.tokens[0][1], p.tokens[1:]
	return true
}

func (p *parser) expectTokens(tokens ...string) {
	for _, token := range tokens {
		if !p.acceptToken(token) {
			p.recordSyntaxError(strconv.Quote(token))
		}
	}
}

func (p *parser) recordSyntaxError(expected string) {
	switch {
	case p.err != nil:
	case len(p.tokens) == 0:
		p.err = fmt.Errorf("expected %s, but found end of input", expected)
	default:
		p.err = fmt.Errorf("expected %s, but found %.40q", expected, p.peekToken())
	}
	p.tokens = nil
}

func (p *parser) parseNumber(description string, minimum, maximum int) int {
	n, err := strconv.Atoi(p.peekToken())
	if err != nil || n < minimum || n > maximum {
		p.recordSyntaxError(fmt.Sprintf("a %s from %d to %d", description, minimum, maximum))
	}
	p.acceptToken(p.peekToken())
	return n
}

func (p *parser) parseType(depth int) *Type {
	keyword := strings.ToLower(p.peekToken())
	kind, isKnown := kinds[keyword]
	t := &Type{Kind: kind}
	if !isKnown {
		p.recordSyntaxError("a Hive type")
	} else if depth > maxDepth {
		p.recordSyntaxError(fmt.Sprintf("at most %d levels of nesting", maxDepth))
	}
	if p.err != nil {
		return t
	}
	start := p.tokens[0][0]
	p.acceptToken(keyword)
	switch {
	case kind == Double:
		p.acceptToken("precision")
	case kind == Decimal:
		p.parsePrecision(t)
	case kind == String && keyword != "string":
		p.expectTokens("(")
		if keyword == "char" {
			t.MaxLength = p.parseNumber("length", 1, maxCharLength)
		} else {
			t.MaxLength = p.parseNumber("length", 1, maxVarcharLength)
		}
		p.expectTokens(")")
	case kind == Timestamp && p.acceptToken("with"):
		p.expectTokens("local", "time", "zone")
		t.Kind = Instant
	case kind >= Array:
		p.parseChildren(t, depth+1)
	}
	t.name = p.text[start:p.end]
	return t
}

func (p *parser) parsePrecision(t *Type) {
	t.Precision = 10 // Hive's default
	if !p.acceptToken("(") {
		return
	}
	t.Precision = p.parseNumber("precision", 1, maxPrecision)
	if p.acceptToken(",") {
		t.Scale = p.parseNumber("scale", 0, t.Precision)
	}
	p.expectTokens(")")
}

func (p *parser) parseChildren(t *Type, depth int) {
	p.expectTokens("<")
	switch t.Kind {
	case Array:
		t.Children = []*Type{p.parseType(depth)}
	case Map:
		if kinds[strings.ToLower(p.peekToken())] >= Array {
			p.recordSyntaxError("a scalar type for the key")
		}
		key := p.parseType(depth)
		p.expectTokens(",")
		t.Children = []*Type{key, p.parseType(depth)}
	default:
		for hasMoreFields := true; hasMoreFields; hasMoreFields = p.acceptToken(",") {
			t.FieldNames = append(t.FieldNames, p.parseFieldName(t))
			p.expectTokens(":")
			t.Children = append(t.Children, p.parseType(depth))
		}
	}
	p.expectTokens(">")
}

func (p *parser) parseFieldName(t *Type) string {
	token := p.peekToken()
	name := token
	if len(token) > 2 && token[0] == '`' {
		name = strings.ReplaceAll(token[1:len(token)-1], "``", "`")
	}
	if strings.Trim(token, "<>(),:`") == "" || t.findField(name) >= 0 {
		p.recordSyntaxError("a unique field name")
	}
	p.acceptToken(token)
	return name
}

// findField returns the index of a Struct's field, or -1. As in Hive, letter case is ignored.
func (t *Type) findField(name string) int {
	return slices.IndexFunc(t.FieldNames, func(field string) bool { return strings.EqualFold(field, name) })
}
