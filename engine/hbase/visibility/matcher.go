package visibility

import (
	"bytes"
	"cmp"
	"errors"
	"math"

	"github.com/hferry/hferry/hfile"
)

// ErrOutOfOrder is returned for a cell that sorts before its predecessor.
var ErrOutOfOrder = errors.New("its cells are out of order")

// A Family holds the settings of a column family that determine which cells a scan returns.
type Family struct {
	Name                  string
	Versions, MinVersions int
	TTL                   int // seconds; 0 for no TTL
	KeepDeleted           bool
}

// Options are the parameters of a scan.
type Options struct {
	Now              int64 // the time in milliseconds at which TTLs are evaluated
	MinTime, MaxTime int64 // MaxTime is exclusive
	Versions         int   // the maximum per column
	Raw              bool  // markers and deleted cells are Visible, and the family's limits do not apply
}

// A Class is the result of matching a cell.
type Class uint8

// The classes. Marker and Deleted are returned only for cells in the time range.
const (
	Excluded Class = iota // expired, superseded, or outside the time range
	Visible               // returned by the scan
	Marker                // a delete marker
	Deleted               // a Put that a marker deletes
)

// A Matcher classifies the cells of a row, as HBase's ScanQueryMatcher and ScanWildcardColumnTracker do.
type Matcher struct {
	Options

	family       *Family
	versionLimit int
	minUnexpired int64 // the lowest timestamp that the family's TTL allows
	deletes      DeleteTracker

	qualifier             []byte
	columnDone            bool
	versionCount          int
	previous, lastVisible version
}

type version struct {
	timestamp int64
	cellType  hfile.Type
}

// StartRow must be called before the first cell of each row.
func (m *Matcher) StartRow() { m.family = nil }

func (m *Matcher) startFamily(family *Family) {
	m.family, m.versionLimit, m.minUnexpired = family, m.Versions, math.MinInt64
	m.deletes.StartFamily()
	if !m.Raw {
		m.versionLimit = min(m.versionLimit, family.Versions)
		if family.TTL > 0 {
			m.minUnexpired = m.Now - 1000*int64(family.TTL)
		}
	}
}

func (m *Matcher) startColumn(c *hfile.Cell) {
	m.qualifier = append(m.qualifier[:0], c.Qualifier...)
	m.columnDone, m.versionCount, m.lastVisible = false, 0, version{}
	m.deletes.StartColumn()
}

// advanceTo moves to the family and column of c, and reports whether c is in order.
func (m *Matcher) advanceTo(c *hfile.Cell, family *Family) bool {
	if family != m.family {
		m.startFamily(family)
		m.startColumn(c)
	} else if order := bytes.Compare(c.Qualifier, m.qualifier); order > 0 {
		m.startColumn(c)
	} else if order < 0 ||
		cmp.Or(cmp.Compare(m.previous.timestamp, c.Timestamp), cmp.Compare(m.previous.cellType, c.Type)) < 0 {
		return false
	}
	m.previous = version{c.Timestamp, c.Type}
	return true
}

// Match classifies c. It must receive every cell of the row in order, with the one family pointer per family.
func (m *Matcher) Match(c *hfile.Cell, family *Family) (Class, error) {
	if !m.advanceTo(c, family) {
		return Excluded, ErrOutOfOrder
	}
	if len(c.Tags) > 0 {
		if ttl, ok := c.TTL(); ok && m.Now-c.Timestamp > ttl {
			return Excluded, nil
		}
	}
	// With KEEP_DELETED_CELLS, a marker after the time range deletes nothing in it.
	if c.Type != hfile.Put && !m.Raw && (c.Timestamp < m.MaxTime || !family.KeepDeleted) {
		m.deletes.Add(c)
	}
	switch {
	case c.Timestamp < m.MinTime || c.Timestamp >= m.MaxTime:
		return Excluded, nil
	case c.Type != hfile.Put && !m.Raw:
		return Marker, nil
	case m.deletes.IsDeleted(c):
		return Deleted, nil
	case m.columnDone || m.previous == m.lastVisible:
		return Excluded, nil
	case c.Type == hfile.Put:
		m.versionCount++
	}
	if m.versionCount > m.versionLimit || c.Timestamp < m.minUnexpired && m.versionCount > family.MinVersions {
		m.columnDone = true
		return Excluded, nil
	}
	m.lastVisible = m.previous
	return Visible, nil
}
