package target

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/hferry/hferry/engine/extsort"
	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/mapper"
	"github.com/hferry/hferry/stdlib"
)

func newOfflineCatalog(t *testing.T, options CatalogOptions) *Catalog {
	t.Helper()
	options.Requirements.AllowsUnnamedTable = true
	catalog, err := NewCatalog(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	return catalog
}

func TestSpellingsOfTableNameResolveToOneTable(t *testing.T) {
	catalog := newOfflineCatalog(t, CatalogOptions{
		DefaultTable: "orders", DeclaredFamilies: map[string]stdlib.FamilyOptions{"f": {TTL: 2}},
	})
	expected := &mapper.Table{Name: "orders", Families: []mapper.Family{{Name: "f", TTL: 2000}}}
	for _, name := range []string{"", "orders", "default:orders"} {
		if actual, err := catalog.ResolveTable(t.Context(), name); err != nil || !reflect.DeepEqual(actual, expected) {
			t.Errorf("ResolveTable(%q) returned %+v, error %v; expected %+v", name, actual, err, expected)
		}
	}
}

func TestNamedAndUnnamedTablesCannotBeMixed(t *testing.T) {
	catalog := newOfflineCatalog(t, CatalogOptions{})
	_, err := catalog.AssignRuns(t.Context(), []*extsort.Run{{Table: ""}, {Table: "index"}})
	if err == nil || !strings.Contains(err.Error(), `"index"`) {
		t.Errorf("AssignRuns returned %v, expected an error that names table \"index\"", err)
	}
}

func TestNewFamilyPrefersFlagsThenScriptThenSource(t *testing.T) {
	catalog := newOfflineCatalog(t, CatalogOptions{
		DeclaredFamilies: map[string]stdlib.FamilyOptions{"f": {Compression: "GZ", Encoding: "DIFF", Versions: 2}},
	})
	catalog.SetCopiedFamilies(map[string]hbase.Family{
		"f": {Compression: "LZ4", Encoding: "PREFIX", Bloom: "ROWCOL", Versions: 5, MinVersions: 3, TTL: 60},
	}, true)
	job := &Job{Catalog: catalog, Options: Options{Family: stdlib.FamilyOptions{Compression: "SNAPPY"}}}
	family := job.defineNewFamily("f")
	if family.Compression != "SNAPPY" || family.Encoding != "DIFF" || family.Bloom != "ROWCOL" {
		t.Errorf("defineNewFamily returned %+v, expected SNAPPY, DIFF and ROWCOL", family)
	}
	if family.Versions != 2 || family.MinVersions != 2 || family.TTL != 60 {
		t.Errorf("defineNewFamily returned %+v, expected Versions 2, MinVersions 2 and TTL 60", family)
	}
}

func TestSideEffectsAreReportedOnlyAfterFailure(t *testing.T) {
	var effects SideEffects
	failure := errors.New("disk full")
	if err := effects.WrapError(failure); err.Error() != "disk full" {
		t.Errorf("WrapError with no side effects returned %v, expected %v", err, failure)
	}
	effects.AddRequest(failure, "took a snapshot")
	effects.AddRequest(context.Canceled, "created a table")
	if err := effects.WrapError(nil); err != nil {
		t.Errorf("WrapError(nil) returned %v, expected nil", err)
	}
	err := effects.WrapError(failure)
	if !strings.HasSuffix(err.Error(), "the job possibly created a table") || IsPartialWrite(err) {
		t.Errorf("WrapError returned %v, expected only the effect \"possibly created a table\"", err)
	}
	effects.CellsChanged = true
	if !IsPartialWrite(effects.WrapError(failure)) {
		t.Error("IsPartialWrite returned false with CellsChanged set, expected true")
	}
}
