package lua

import (
	"math"
	"math/big"

	"github.com/yuin/gopher-lua/ast"
)

// A Diagnostic is a valid but suspicious source construct, which the host can check before any row is read.
type Diagnostic struct {
	Kind DiagnosticKind
	Text string
	// Callee is the name of the called global, if any, and ArgumentCount is the number of arguments.
	Callee        string
	ArgumentCount int

	sourcePosition position
	condition      func() bool // if set, evaluated after the whole chunk is resolved
}

// DiagnosticKind identifies the construct that a Diagnostic's Text holds.
type DiagnosticKind uint8

// The kinds of Diagnostic.
const (
	LiteralArgument DiagnosticKind = iota // a string that is the first argument of a call, inside some function
	PassedGlobal                          // a global that is an argument, or with no Callee, is stored in a table
	RoundedInteger                        // an integer literal that a double cannot represent
	LocalTable                            // a top-level local initialized with a constructor and never referenced
	GlobalTable                           // as LocalTable, for a global
	LocalFunction                         // a top-level local initialized with a function and never referenced
	GlobalFunction                        // as LocalFunction, for a global
)

// Diagnostics returns the chunk's diagnostics in source order.
func (c *Chunk) Diagnostics() (diagnostics []Diagnostic) {
	for _, r := range c.diagnostics {
		if r.condition == nil || r.condition() {
			diagnostics = append(diagnostics, r)
		}
	}
	return diagnostics
}

// Wrap returns a fatal *Error with the given cause at r's position.
func (r Diagnostic) Wrap(cause error) error { return newFatalError(cause, r.sourcePosition) }

// ReferencesGlobal reports whether the source references the named global.
func (c *Chunk) ReferencesGlobal(global string) bool { return c.globalReferenceCounts[global] > 0 }

// AssignsGlobal reports whether the source assigns the named global.
func (c *Chunk) AssignsGlobal(global string) bool { return c.assignedGlobals[global] }

func (r *resolver) addDiagnostic(node ast.PositionHolder, diagnostic Diagnostic) {
	diagnostic.sourcePosition = position{r.current, node.Line()}
	r.chunk.diagnostics = append(r.chunk.diagnostics, diagnostic)
}

// getGlobalName returns the global that an expression names, or "".
func (c *Chunk) getGlobalName(e ast.Expr) string {
	if name, ok := e.(*ast.IdentExpr); ok && c.references[name] == nil {
		return name.Value
	}
	return ""
}

func (r *resolver) diagnoseCall(e *ast.FuncCallExpr) {
	callee := r.chunk.getGlobalName(e.Func)
	for i := 0; callee != "" && i < len(e.Args); i++ {
		if literal, ok := e.Args[i].(*ast.StringExpr); ok && i == 0 && r.current != r.chunk.main {
			r.addDiagnostic(
				e,
				Diagnostic{Kind: LiteralArgument, Text: literal.Value, Callee: callee, ArgumentCount: len(e.Args)},
			)
		}
		r.diagnosePassedGlobal(e.Args[i], callee)
	}
}

func (r *resolver) diagnosePassedGlobal(e ast.Expr, callee string) {
	if global := r.chunk.getGlobalName(e); global != "" {
		r.addDiagnostic(e, Diagnostic{Kind: PassedGlobal, Text: global, Callee: callee})
	}
}

func (r *resolver) diagnoseNumber(e *ast.NumberExpr) {
	if !isInexactInteger(e.Value) {
		return
	}
	digits := e.Value
	base := 10
	if isHex(digits) {
		digits = digits[2:]
		base = 16
	}
	if n, _ := ParseNumber(e.Value); !math.IsInf(n, 0) {
		literalValue, _ := new(big.Int).SetString(digits, base)
		if _, accuracy := literalValue.Float64(); accuracy == big.Exact {
			return
		}
	}
	r.addDiagnostic(e, Diagnostic{Kind: RoundedInteger, Text: e.Value})
}

// diagnoseDefinition records a top-level constructor or function assigned to local, or to global if local is nil.
func (r *resolver) diagnoseDefinition(value ast.Expr, local *variable, global string) {
	_, isTable := value.(*ast.TableExpr)
	_, isFunction := value.(*ast.FunctionExpr)
	if !isTable && !isFunction || r.current != r.chunk.main {
		return
	}
	localKind, globalKind := LocalTable, GlobalTable
	if isFunction {
		localKind, globalKind = LocalFunction, GlobalFunction
	}
	c := r.chunk
	if local != nil {
		isUnreferenced := func() bool { return local.referenceCount == 0 }
		r.addDiagnostic(value, Diagnostic{Kind: localKind, Text: local.name, condition: isUnreferenced})
	} else {
		isUnreferenced := func() bool { return c.globalReferenceCounts[global] == 1 }
		r.addDiagnostic(value, Diagnostic{Kind: globalKind, Text: global, condition: isUnreferenced})
	}
}
