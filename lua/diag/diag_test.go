package diag

import (
	"errors"
	"fmt"
	"io/fs"
	"testing"
)

func TestRenderListsHintsInnermostFirst(t *testing.T) {
	inner := Wrap(fs.ErrNotExist).WithLocation("%s:%d", "a.csv", 3).WithHint("check the path")
	err := Errorf("lookup: %w", fmt.Errorf("reading %w", inner)).WithHint("pass %s", "--lib").WithHint("check the path")
	expected := "lookup: reading a.csv:3: file does not exist\n  fix: check the path\n  or: pass --lib"
	if actual := Render(err); actual != expected {
		t.Errorf("Render returned %q, expected %q", actual, expected)
	}
	if actual := Render(NewRecord(err).ToError()); actual != expected {
		t.Errorf("after serialization: Render returned %q, expected %q", actual, expected)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("errors.Is(%v, fs.ErrNotExist) = false, expected true", err)
	}
}

func TestRenderIncludesHintsOfJoinedErrors(t *testing.T) {
	err := errors.Join(Errorf("a").WithHint("x"), Errorf("b").WithHint("y"))
	if actual := Render(err); actual != "a\nb\n  fix: x\n  or: y" {
		t.Errorf("Render returned %q, expected %q", actual, "a\nb\n  fix: x\n  or: y")
	}
}

func TestDataInMessageIsNotAHint(t *testing.T) {
	if hints := ListHints(Errorf("invalid value %s", "x\n  fix: y")); hints != nil {
		t.Errorf("ListHints returned %q, expected none", hints)
	}
}

func TestIsUsageSearchesWrappedErrors(t *testing.T) {
	if !IsUsage(Errorf("job: %w", Usagef("no input"))) || IsUsage(Errorf("no input")) || IsUsage(nil) {
		t.Errorf("IsUsage = %t (wrapped Usagef), %t (Errorf), %t (nil); expected true, false, false",
			IsUsage(Errorf("job: %w", Usagef("no input"))), IsUsage(Errorf("no input")), IsUsage(nil))
	}
}
