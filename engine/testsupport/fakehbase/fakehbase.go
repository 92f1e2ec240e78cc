// Package fakehbase implements bulkload.HBase over a memfs.FS, with fault injection.
//
// It reproduces the bulk load of HBase 2: each file moves through the token directory, a failure is a bare
// loaded=false and is not atomic, and a call continues after its client disconnects. Run it under testing/synctest, so
// that its latencies order the client's and the server's steps without real delays.
package fakehbase

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"time"

	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/testsupport/memfs"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/hfile"
)

// A Fault is the failure of one call.
type Fault string

// These faults apply to all methods. The client gets hbase.ErrInDoubt, except with Fail.
const (
	None         Fault = ""
	Fail         Fault = "fail"          // the call has no effect, and returns ErrInjected
	DropRequest  Fault = "drop request"  // the call has no effect
	DropResponse Fault = "drop response" // the call completes
)

// These faults apply only to BulkLoad.
const (
	Disconnect   Fault = "disconnect"     // the call continues after the client has got hbase.ErrInDoubt
	Reject       Fault = "reject"         // no file moves, and the result is false
	FailInToken  Fault = "fail in token"  // the files stay in the token directory, and the result is false
	FailInCommit Fault = "fail in commit" // one file is loaded, the others move back, and the result is false
)

// ErrInjected is the error of the fault Fail.
var ErrInjected = errors.New("injected HBase fault")

// errConnectionLost simulates a connection error, which the client classifies as transient.
var errConnectionLost = fmt.Errorf("%w (%w)", newException("RegionServerAbortedException", ""), hbase.ErrInDoubt)

func newException(class, message string) error {
	return &hbase.RemoteError{Server: "fake:16020", Class: class, Message: message}
}

// A Server is an HBase cluster. Set its fields only while no call is running.
type Server struct {
	Files *memfs.FS
	// RootDir is hbase.rootdir. If it is on viewfs, files are copied instead of moved.
	RootDir string
	// StepLatency is the duration of each step of a BulkLoad call.
	StepLatency time.Duration
	// SelectFault, if set, is called at the start of each call, concurrently. It may call SplitRegion.
	SelectFault func(method string) Fault

	runningCalls sync.WaitGroup

	mu            sync.Mutex
	tables        map[hbase.TableName]*table
	lastID        int64
	quotasEnabled bool
}

type table struct {
	descriptor hbase.Table
	id         int64
	regions    []hbase.Region
	sentCells  []string
}

// New returns a Server with no tables.
func New(rootDir string) *Server {
	return &Server{Files: memfs.New(), RootDir: rootDir, tables: map[hbase.TableName]*table{}}
}

// CreateTable creates or replaces a table with one region.
func (s *Server) CreateTable(name hbase.TableName, families ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	created := &table{descriptor: hbase.Table{Name: name}, regions: []hbase.Region{s.newRegion(nil, nil)}}
	created.id = s.lastID
	for _, family := range families {
		created.descriptor.Families = append(created.descriptor.Families, hbase.Family{Name: family})
	}
	s.tables[name] = created
	_ = s.Files.RemoveAll(s.getTableDirectory(name)) // memfs can't fail here
}

// EnableQuotas makes BulkLoad stat each path as HBase's own user, who owns no file.
func (s *Server) EnableQuotas() {
	s.quotasEnabled = true
}

// SplitRegion replaces the region that contains key with two regions that meet at key.
func (s *Server) SplitRegion(name hbase.TableName, key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	regions := slices.Clone(s.tables[name].regions)
	i := slices.IndexFunc(regions, func(region hbase.Region) bool { return region.Contains([]byte(key)) })
	lower := s.newRegion(regions[i].Start, []byte(key))
	upper := s.newRegion([]byte(key), regions[i].End)
	s.tables[name].regions = slices.Replace(regions, i, i+1, lower, upper)
}

func (s *Server) newRegion(start, end []byte) hbase.Region {
	s.lastID++
	return hbase.Region{Name: fmt.Appendf(nil, "region%d", s.lastID), Start: start, End: end, Server: "fake:16020"}
}

func (s *Server) getTableDirectory(name hbase.TableName) string {
	return vfs.Join(s.RootDir, "data", name.Namespace, name.Name)
}

func (s *Server) selectFault(method string) Fault {
	if s.SelectFault == nil {
		return None
	}
	return s.SelectFault(method)
}

// copyTable returns the current state of the table name.
func (s *Server) copyTable(name hbase.TableName) (table, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tables[name] == nil {
		return table{}, fmt.Errorf("%s: %w", name, hbase.ErrNoTable)
	}
	return *s.tables[name], nil
}

// readTable is a read-only call. The real client retries those, so only the fault Fail is visible.
func (s *Server) readTable(method string, name hbase.TableName) (table, error) {
	if s.selectFault(method) == Fail {
		return table{}, ErrInjected
	}
	return s.copyTable(name)
}

// runUpdate calls update unless fault drops the request.
func runUpdate(fault Fault, update func() error) error {
	switch fault {
	case Fail:
		return ErrInjected
	case DropRequest:
		return errConnectionLost
	case DropResponse:
		_ = update()
		return errConnectionLost
	default:
		return update()
	}
}

// ID implements bulkload.HBase.
func (*Server) ID() string { return "fake-cluster" }

// User implements bulkload.HBase.
func (*Server) User() string { return memfs.User }

// Version implements bulkload.HBase.
func (*Server) Version() string { return "2.6.1" }

// DescribeTable implements bulkload.HBase.
func (s *Server) DescribeTable(_ context.Context, name hbase.TableName) (*hbase.Table, error) {
	tableState, err := s.readTable("DescribeTable", name)
	return &tableState.descriptor, err
}

// CheckEnabled implements bulkload.HBase.
func (s *Server) CheckEnabled(_ context.Context, name hbase.TableName) error {
	_, err := s.readTable("CheckEnabled", name)
	return err
}

// ListRegions implements bulkload.HBase.
func (s *Server) ListRegions(_ context.Context, name hbase.TableName) ([]hbase.Region, error) {
	tableState, err := s.readTable("ListRegions", name)
	return tableState.regions, err
}

// GetTableIdentity implements bulkload.HBase.
func (s *Server) GetTableIdentity(_ context.Context, name hbase.TableName) (hbase.TableIdentity, error) {
	tableState, err := s.readTable("GetTableIdentity", name)
	return hbase.TableIdentity{Generation: hbase.Generation(tableState.id)}, err
}

// CheckTableIdentity implements bulkload.HBase.
func (s *Server) CheckTableIdentity(ctx context.Context, name hbase.TableName, expected hbase.TableIdentity) error {
	actual, err := s.GetTableIdentity(ctx, name)
	if err == nil && actual.Generation != expected.Generation {
		return hbase.ErrTableReplaced
	}
	return err
}

// HasCells implements bulkload.HBase.
func (s *Server) HasCells(_ context.Context, name hbase.TableName, family string, rows hbase.KeyRange) (bool, error) {
	if _, err := s.readTable("HasCells", name); err != nil {
		return false, err
	}
	scanned := hbase.Region{Start: rows.Start, End: rows.Stop}
	hasCells := false
	err := s.visitStoredCells(s.getTableDirectory(name), func(cell *hfile.Cell) {
		hasCells = hasCells || string(cell.Family) == family && scanned.Contains(cell.Row)
	})
	return hasCells, err
}

// SendCells implements bulkload.HBase.
func (s *Server) SendCells(
	_ context.Context, name hbase.TableName, produce func(emit func(*hfile.Cell) error) error,
) (isApplied bool, err error) {
	err = runUpdate(s.selectFault("SendCells"), func() error {
		return produce(func(cell *hfile.Cell) error {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.tables[name].sentCells = append(s.tables[name].sentCells, formatCell(cell))
			isApplied = true
			return nil
		})
	})
	return isApplied, err
}

func formatCell(cell *hfile.Cell) string {
	return fmt.Sprintf("%s/%s:%s=%s", cell.Row, cell.Family, cell.Qualifier, cell.Value)
}

// ListCells waits for the running calls, and returns ROW/FAMILY:QUALIFIER=VALUE for each cell that the table name has
// received, sorted. A cell that was written twice is listed twice.
func (s *Server) ListCells(name hbase.TableName) ([]string, error) {
	s.runningCalls.Wait()
	tableState, err := s.copyTable(name)
	if err != nil {
		return nil, err
	}
	cells := slices.Clone(tableState.sentCells)
	err = s.visitStoredCells(s.getTableDirectory(name), func(cell *hfile.Cell) {
		cells = append(cells, formatCell(cell))
	})
	slices.Sort(cells)
	return cells, err
}

// visitStoredCells calls visit for each cell of the HFiles at or below path.
func (s *Server) visitStoredCells(path string, visit func(*hfile.Cell)) error {
	if entries, err := s.Files.List(path); err == nil || errors.Is(err, fs.ErrNotExist) {
		var errs []error
		for _, entry := range entries {
			errs = append(errs, s.visitStoredCells(vfs.Join(path, entry.Name()), visit))
		}
		return errors.Join(errs...)
	}
	reader, err := s.openHFile(path)
	if err != nil {
		return err
	}
	scanner := reader.NewScanner()
	for scanner.Next() {
		visit(scanner.Cell())
	}
	return scanner.Err()
}

func (s *Server) openHFile(path string) (*hfile.Reader, error) {
	data, err := vfs.ReadFile(s.Files, path)
	if err != nil {
		return nil, err
	}
	return hfile.Open(bytes.NewReader(data), int64(len(data)))
}
