package lua

import (
	"github.com/yuin/gopher-lua/ast"
)

// A location is the source node from which a piece of translated code was generated. Translated nodes carry the index
// of their location instead of a line number, so every instruction maps back to the original source.
//
// Workaround "nameless-errors": gopher-lua's errors omit the variable name. The location's node supplies it.
type location struct {
	node     ast.PositionHolder
	function *function
}

func (p *location) position() position { return position{p.function, p.node.Line()} }

// getOperand returns operand i (0-based) of p's node, or nil.
func (p *location) getOperand(i int) ast.Expr {
	if p == nil {
		return nil
	}
	var operands []ast.Expr
	switch expression := p.node.(type) {
	case *ast.AttrGetExpr:
		operands = []ast.Expr{expression.Object}
	case *ast.FuncCallExpr:
		operands = expression.Args
		if expression.Receiver != nil {
			operands = append([]ast.Expr{expression.Receiver}, expression.Args...)
		}
	case *ast.ArithmeticOpExpr:
		operands = []ast.Expr{expression.Lhs, expression.Rhs}
	case *ast.RelationalOpExpr:
		operands = []ast.Expr{expression.Lhs, expression.Rhs}
	case *ast.StringConcatOpExpr:
		operands = flattenConcat(expression)
	case *ast.UnaryMinusOpExpr:
		operands = []ast.Expr{expression.Expr}
	case *ast.UnaryLenOpExpr:
		operands = []ast.Expr{expression.Expr}
	}
	if i < 0 || i >= len(operands) {
		return nil
	}
	return operands[i]
}

// A variableName identifies a value in an error message, as in "local 'x'". It is zero for an unnamed value.
type variableName struct {
	kind, name string
}

func (n variableName) String() string {
	if n.kind == "" {
		return ""
	}
	return n.kind + " '" + EscapeUnprintable(n.name) + "'"
}

func (p *location) getVariableName(expression ast.Expr) variableName {
	switch expression := expression.(type) {
	case *ast.IdentExpr:
		switch declaration := p.function.chunk.references[expression]; {
		case declaration == nil:
			return variableName{"global", expression.Value}
		case declaration.owner != p.function:
			return variableName{"upvalue", expression.Value}
		}
		return variableName{"local", expression.Value}
	case *ast.AttrGetExpr:
		if key, ok := expression.Key.(*ast.StringExpr); ok {
			return variableName{"field", key.Value}
		}
		return variableName{"field", "?"}
	}
	return variableName{}
}

func (p *location) getOperandName(i int) variableName { return p.getVariableName(p.getOperand(i)) }

func (p *location) getCall() *ast.FuncCallExpr {
	if p == nil {
		return nil
	}
	call, _ := p.node.(*ast.FuncCallExpr)
	return call
}

func (p *location) getCalleeName() variableName {
	switch call := p.getCall(); {
	case call == nil:
		return variableName{}
	case call.Receiver != nil:
		return variableName{"method", call.Method}
	default:
		return p.getVariableName(call.Func)
	}
}

func (p *location) isLoop() bool {
	if p == nil {
		return false
	}
	_, ok := p.node.(*ast.GenericForStmt)
	return ok
}

func (p *location) describeAssignedTable() string { return p.getOperandName(0).String() }
