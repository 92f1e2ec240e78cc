package main

import (
	"os"
	"testing"

	"github.com/hferry/hferry/scripts"
	"github.com/hferry/hferry/stdlib/manual"
)

func TestReferenceIsCurrent(t *testing.T) {
	reference, err := manual.New(scripts.FS)
	if err != nil {
		t.Fatal(err)
	}
	page, err := os.ReadFile("../../docs/reference.md")
	if err != nil {
		t.Fatal(err)
	}
	if string(page) != reference.Markdown() {
		t.Error("docs/reference.md is out of date\n  fix: go run ./cmd/hferry doc --markdown > docs/reference.md")
	}
	for _, name := range reference.Names() {
		if page, err := reference.Page(name); err != nil || len(page) < 20 {
			t.Errorf("Page(%q) returned %q, error %v; expected at least 20 bytes", name, page, err)
		}
	}
}
