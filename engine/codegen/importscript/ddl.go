package importscript

import (
	"fmt"
	"strings"
)

// A createTable holds the relevant parts of a CREATE TABLE statement.
type createTable struct {
	name    string // qualified by the database name, if any
	line    int
	columns []hiveColumn
	// properties holds the table and SerDe properties, including those that ROW FORMAT sets.
	properties map[string]token
	alterLine  int // the line of a later ALTER TABLE on this table, or 0
}

type hiveColumn struct {
	name string
	line int
	hiveType
}

type hiveType struct {
	typeName   string
	fullName   string // the type name, including its parameters
	key, value string // the key and value type names of a MAP
}

// A ddlParser records its first error, and afterwards returns only endToken.
type ddlParser struct {
	name   string
	tokens []token
	err    error
}

// parseDDL returns the CREATE TABLE statements in ddl, and skips other statements. name is used in errors.
func parseDDL(name, ddl string) (tables []createTable, err error) {
	p := &ddlParser{name: name}
	if p.tokens, err = tokenize(name, ddl); err != nil {
		return nil, err
	}
	database := ""
	for !p.atEnd() {
		if p.acceptTokens("use") {
			database = p.parseIdentifier() + "."
		} else if p.acceptTokens("alter", "table") {
			line := p.tokens[0].line
			alteredTableName := p.parseTableName(database)
			for i := range tables {
				if strings.EqualFold(tables[i].name, alteredTableName) {
					tables[i].alterLine = line
				}
			}
		} else if p.acceptTokens("create") {
			for p.acceptTokens("temporary") || p.acceptTokens("external") || p.acceptTokens("managed") {
				continue
			}
			if p.acceptTokens("table") {
				tables = append(tables, p.parseCreateTable(database))
			}
		}
		for !p.atEnd() && !p.acceptTokens(";") {
			p.nextToken()
		}
	}
	return tables, p.err
}

func (p *ddlParser) atEnd() bool { return p.tokens[0].kind == endToken }

func (p *ddlParser) nextToken() token {
	t := p.tokens[0]
	if !p.atEnd() {
		p.tokens = p.tokens[1:]
	}
	return t
}

// peekTokens reports whether the next tokens equal words, ignoring case.
func (p *ddlParser) peekTokens(words ...string) bool {
	for i, word := range words {
		if t := p.tokens[i]; t.kind != wordToken && t.kind != symbolToken || !strings.EqualFold(t.text, word) {
			return false
		}
	}
	return true
}

func (p *ddlParser) acceptTokens(words ...string) bool {
	if !p.peekTokens(words...) {
		return false
	}
	p.tokens = p.tokens[len(words):]
	return true
}

func (p *ddlParser) failExpecting(description string) {
	if t := p.tokens[0]; p.err == nil && p.atEnd() {
		p.err = fmt.Errorf("%s:%d: expected %s, but found end of file", p.name, t.line, description)
	} else if p.err == nil {
		p.err = fmt.Errorf("%s:%d: expected %s, but found %.40q", p.name, t.line, description, t.text)
	}
	p.tokens = p.tokens[len(p.tokens)-1:]
}

func (p *ddlParser) expectSymbol(symbol string) {
	if !p.acceptTokens(symbol) {
		p.failExpecting(fmt.Sprintf("%q", symbol))
	}
}

func (p *ddlParser) parseIdentifier() string {
	if kind := p.tokens[0].kind; kind != wordToken && kind != quotedName {
		p.failExpecting("a name")
	}
	return p.nextToken().text
}

func (p *ddlParser) parseString() token {
	if p.tokens[0].kind != stringToken {
		p.failExpecting("a string in quotes")
	}
	return p.nextToken()
}

// rowFormat maps each property to the ROW FORMAT DELIMITED clause that sets it.
var rowFormat = map[string][]string{
	"field.delim":               {"fields", "terminated", "by"},
	"escape.delim":              {"escaped", "by"},
	"collection.delim":          {"collection", "items", "terminated", "by"},
	"line.delim":                {"lines", "terminated", "by"},
	"mapkey.delim":              {"map", "keys", "terminated", "by"},
	"serialization.null.format": {"null", "defined", "as"},
}

// parseTableName returns a qualified table name. An unqualified name gets the prefix database.
func (p *ddlParser) parseTableName(database string) string {
	name := p.parseIdentifier()
	switch {
	case p.acceptTokens("."):
		return name + "." + p.parseIdentifier()
	case strings.Contains(name, "."):
		return name
	}
	return database + name
}

func (p *ddlParser) parseCreateTable(database string) createTable {
	p.acceptTokens("if", "not", "exists")
	t := createTable{line: p.tokens[0].line, properties: map[string]token{}}
	t.name = p.parseTableName(database)
	if p.acceptTokens("(") {
		t.columns = p.parseColumns()
	}
clauses:
	for !p.atEnd() && !p.peekTokens(";") {
		if p.acceptTokens("serdeproperties") || p.acceptTokens("tblproperties") {
			p.parseProperties(t.properties)
			continue
		}
		for property, words := range rowFormat {
			if p.acceptTokens(words...) {
				t.properties[property] = p.parseString()
				continue clauses
			}
		}
		p.nextToken()
	}
	return t
}

// columnClauses lists the keywords that may follow the type of a column.
var columnClauses = []string{"comment", "not", "primary", "unique", "default", "check", "constraint", "references"}

func (p *ddlParser) parseColumns() (columns []hiveColumn) {
	for hasMore := true; hasMore; hasMore = p.acceptTokens(",") {
		if p.peekTokens("constraint") || p.peekTokens("primary", "key") || p.peekTokens("foreign", "key") ||
			p.peekTokens("unique", "(") ||
			p.peekTokens("check", "(") {
			p.skipItem()
			continue
		}
		line := p.tokens[0].line // read first, because the parse calls consume tokens
		c := hiveColumn{line: line, name: p.parseIdentifier()}
		typeTokens := p.tokens
		c.typeName = p.parseTypeName()
		if c.typeName == "map" && p.acceptTokens("<") {
			c.key = p.parseTypeName()
			p.skipBrackets()
			p.expectSymbol(",")
			c.value = p.parseTypeName()
			p.skipBrackets()
			p.expectSymbol(">")
		}
		p.skipBrackets()
		c.fullName = joinTypeTokens(typeTokens[:len(typeTokens)-len(p.tokens)])
		columns = append(columns, c)
		for _, clause := range columnClauses {
			if p.peekTokens(clause) {
				p.skipItem()
			}
		}
	}
	if !p.acceptTokens(")") {
		p.failExpecting("a comma or )")
	}
	return columns
}

// joinTypeTokens returns the text of a type, without the comments of a struct's fields.
func joinTypeTokens(tokens []token) string {
	var words []string
	for _, t := range tokens {
		switch {
		case t.kind == stringToken && len(words) > 0:
			words = words[:len(words)-1] // the keyword COMMENT
		case t.kind == quotedName:
			words = append(words, "`"+strings.ReplaceAll(t.text, "`", "``")+"`")
		default:
			words = append(words, t.text)
		}
	}
	return strings.Join(words, " ")
}

func (p *ddlParser) parseTypeName() string {
	if p.tokens[0].kind != wordToken {
		p.failExpecting("a type")
	}
	name := strings.ToLower(p.nextToken().text)
	p.acceptTokens("precision")
	if p.acceptTokens("with", "local", "time", "zone") {
		return "string" // Hive stores it as text with a zone name, which is copied unchanged
	}
	return name
}

// skipBrackets skips the parameters of a type, if any.
func (p *ddlParser) skipBrackets() {
	for depth := 0; (depth > 0 || p.peekTokens("(") || p.peekTokens("<")) && !p.atEnd(); p.nextToken() {
		if p.peekTokens("(") || p.peekTokens("<") {
			depth++
		} else if p.peekTokens(")") || p.peekTokens(">") {
			depth--
		}
	}
}

// skipItem skips to the end of the current item of the column list.
func (p *ddlParser) skipItem() {
	for depth := 0; (depth > 0 || !p.peekTokens(",") && !p.peekTokens(")")) && !p.atEnd(); p.nextToken() {
		if p.peekTokens("(") {
			depth++
		} else if p.peekTokens(")") {
			depth--
		}
	}
}

func (p *ddlParser) parseProperties(properties map[string]token) {
	p.expectSymbol("(")
	for hasMore := true; hasMore; hasMore = p.acceptTokens(",") {
		name := p.parseString().text
		p.expectSymbol("=")
		properties[name] = p.parseString()
	}
	p.expectSymbol(")")
}
