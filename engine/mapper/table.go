package mapper

import (
	"strconv"
	"strings"

	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib"
)

// A Table is the schema of a target table that workers validate mutations against.
type Table struct {
	Name     string // the canonical name; empty if the job names no table
	Families []Family
	// Exists is set if Families are those of a real table, so that any other family is an error.
	Exists bool
	// MaxTimestamp, if not 0, is the highest ts that a put or delete may have.
	MaxTimestamp int64
}

// A Family is a column family.
type Family struct {
	Name string
	TTL  int64 // milliseconds; 0 if cells never expire
}

var errNoFamilies = diag.Errorf("delete(key) needs the list of column families, and the job has no existing table").
	WithHint("list them in the script, as in output = { families = { info = {} } }")

func (t *Table) findFamily(name string) (Family, error) {
	for _, f := range t.Families {
		if f.Name == name {
			return f, nil
		}
	}
	if !t.Exists {
		return Family{}, nil
	}
	names := make([]string, len(t.Families))
	for i, f := range t.Families {
		names[i] = strconv.Quote(f.Name)
	}
	return Family{}, diag.Errorf("table %q has no column family %q", t.Name, name).
		WithHint("use one of its families: %s", strings.Join(names, ", "))
}

// isExpired reports whether the cells of a put mutation are past their own TTL or that of f at time clock.
func (f Family) isExpired(mutation *stdlib.Mutation, now, clock int64) bool {
	if mutation.HasTimestamp {
		now = mutation.Timestamp
	}
	ttl, hasCellTTL := (&hfile.Cell{Tags: mutation.Tags}).TTL()
	return hasCellTTL && clock-now > ttl || f.TTL > 0 && clock-now > f.TTL
}
