package lua

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/yuin/gopher-lua/ast"
	"github.com/yuin/gopher-lua/parse"
)

// A Chunk is a parsed source file. It is immutable, so VMs may share it.
type Chunk struct {
	name, source string
	main         *function

	references            map[*ast.IdentExpr]*variable // absent for a global
	declarations          map[ast.Stmt][]*variable
	functions             map[*ast.FunctionExpr]*function
	loops                 map[ast.Stmt]*loop
	variables             map[string]*variable // by unique name
	globalReferenceCounts map[string]int       // by name
	assignedGlobals       map[string]bool      // by name
	stringLiterals        map[string]bool      // every string and field name
	diagnostics           []Diagnostic
}

// Parse reads Lua source. The error is an *Error.
func Parse(name, source string) (chunk *Chunk, err error) {
	chunk = &Chunk{
		name:                  EscapeUnprintable(name),
		source:                strings.TrimPrefix(source, "\uFEFF"),
		references:            map[*ast.IdentExpr]*variable{},
		declarations:          map[ast.Stmt][]*variable{},
		functions:             map[*ast.FunctionExpr]*function{},
		loops:                 map[ast.Stmt]*loop{},
		variables:             map[string]*variable{},
		globalReferenceCounts: map[string]int{},
		assignedGlobals:       map[string]bool{},
		stringLiterals:        map[string]bool{},
	}
	chunk.main = &function{chunk: chunk, node: &ast.FunctionExpr{ParList: &ast.ParList{HasVargs: true}}}
	defer func() {
		switch recovered := recover().(type) {
		case nil:
		case *Error:
			chunk = nil
			err = recovered
		default:
			panic(recovered)
		}
	}()
	sourceScanner := &scanner{chunk: chunk, source: chunk.source, line: 1, gotoName: "goto_"}
	for strings.Contains(source, sourceScanner.gotoName) {
		sourceScanner.gotoName += sourceScanner.gotoName
	}
	statements, err := parse.Parse(strings.NewReader(sourceScanner.normalizeSource()), "")
	if err != nil {
		return nil, chunk.convertParseError(err, sourceScanner)
	}
	chunk.main.node.Stmts = statements
	(&resolver{chunk: chunk, gotoName: sourceScanner.gotoName}).resolveFunction(chunk.main)
	return chunk, nil
}

// getSourceLine returns the escaped text of the 1-based line number, or "" if it is out of range.
func (c *Chunk) getSourceLine(lineNumber int) string {
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n", "\t", "  ").Replace(c.source), "\n")
	if lineNumber < 1 || lineNumber > len(lines) {
		return ""
	}
	return escapeAndTruncate(strings.TrimRight(lines[lineNumber-1], " "), 200)
}

func (c *Chunk) newSyntaxError(line int, text, hint string) *Error {
	return &Error{Severity: Fatal, Text: text, hint: hint, position: position{c.main, line}}
}

var syntaxHints = map[string]string{
	"!": "write ~= for \"not equal\", and `not` for negation",
	"&": "write `and`",
	"|": "write `or`",
	"=": "compare with ==",
	"/": "a comment starts with --, and Lua 5.1 has no //: use math.floor(a / b)",
	"{": "a block ends with `end`, and has no braces",
}

var (
	compoundAssignment = regexp.MustCompile(`^[^"']*\w *([-+*/]|\.\.)=`)
	continueStatement  = regexp.MustCompile(`(?m)(^|\b(then|do|else)) *continue\b`)
)

func (c *Chunk) convertParseError(err error, sourceScanner *scanner) *Error {
	var parseErr *parse.Error
	if !errors.As(err, &parseErr) {
		return c.newSyntaxError(1, err.Error(), "")
	}
	if parseErr.Pos.Line == parse.EOF {
		lastLine := sourceScanner.line - strings.Count(c.source[len(strings.TrimRight(c.source, whitespace)):], "\n")
		return c.newSyntaxError(lastLine, "syntax error near '<eof>'", "check for a missing `end` or closing bracket")
	}
	token := strings.ReplaceAll(parseErr.Token, sourceScanner.gotoName, "goto")
	text := "syntax error"
	if strings.HasPrefix(parseErr.Message, "ambiguous") {
		text = parseErr.Message
	}
	hint, ok := syntaxHints[token]
	switch line := c.getSourceLine(parseErr.Pos.Line); {
	case compoundAssignment.MatchString(line):
		hint = "Lua has no compound assignment such as +=: write x = x + 1"
	case continueStatement.MatchString(c.getSourceLine(parseErr.Pos.Line-1) + "\n" + line):
		hint = "Lua has no continue: put the rest of the loop's body under an `if`"
	case token != "" && token[0] >= utf8.RuneSelf:
		hint = "outside strings and comments, use only ASCII: check for a curly quote, a dash or a no-break space"
	case !ok:
		hint = "check before this token for a missing `then`, `do`, `end`, comma, operator or bracket"
	}
	return c.newSyntaxError(parseErr.Pos.Line, fmt.Sprintf("%s near '%s'", text, escapeAndTruncate(token, 40)), hint)
}
