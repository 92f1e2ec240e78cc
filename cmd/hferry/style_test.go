package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// No linter has this rule: the header of an if may declare variables, or assign the error or flag that it tests.
func TestIfHeadersHaveNoUnrelatedStatement(t *testing.T) {
	fileSet := token.NewFileSet()
	checkedCount := 0
	err := filepath.WalkDir("../..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") {
			return err
		}
		file, err := parser.ParseFile(fileSet, path, nil, parser.ParseComments)
		if err != nil || ast.IsGenerated(file) {
			return err
		}
		for node := range ast.Preorder(file) {
			if statement, ok := node.(*ast.IfStmt); ok && statement.Init != nil {
				checkedCount++
				if !isRelatedToCondition(statement) {
					t.Errorf("%s: the if statement's initializer is unrelated to its condition",
						fileSet.Position(statement.Pos()))
				}
			}
		}
		return nil
	})
	if err != nil || checkedCount == 0 {
		t.Fatalf("checked %d if statements, error %v; expected at least 1 and no error", checkedCount, err)
	}
}

func isRelatedToCondition(statement *ast.IfStmt) bool {
	assignment, ok := statement.Init.(*ast.AssignStmt)
	if !ok || assignment.Tok != token.ASSIGN {
		return ok && assignment.Tok == token.DEFINE
	}
	result, ok := assignment.Lhs[len(assignment.Lhs)-1].(*ast.Ident)
	if !ok || !slices.Contains([]string{"err", "ok", "found"}, result.Name) && !strings.HasSuffix(result.Name, "Err") {
		return false
	}
	for node := range ast.Preorder(statement.Cond) {
		if name, ok := node.(*ast.Ident); ok && name.Name == result.Name {
			return true
		}
	}
	return false
}
