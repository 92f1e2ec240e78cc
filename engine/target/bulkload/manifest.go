package bulkload

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/hferry/hferry/engine/fingerprint"
	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/staging"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/lua/diag"
)

const (
	manifestName = "_manifest"
	// formatVersion is the version of the manifest and journal formats. A later release must read all earlier versions.
	formatVersion = 1
)

// A Manifest lists the files of a load, so that it can be resumed without the input.
type Manifest struct {
	Version   int     `json:"version"`
	Timestamp int64   `json:"timestamp,omitempty"` // the job timestamp, in milliseconds
	Tables    []Table `json:"tables"`
	// Report is the job's JSON report (row and cell counts), which a resuming run prints.
	Report json.RawMessage `json:"report,omitempty"`
	// Direct is set if the cells are sent as Puts and Deletes instead of being bulk-loaded.
	Direct bool `json:"direct,omitempty"`
	// Components lists the inputs that determined the cells. Release 0.1.0 stored only Fingerprint.
	Components []fingerprint.Component `json:"components,omitempty"`

	// This package sets the remaining fields.
	Staged      bool   `json:"staged,omitempty"` // hferry created the directory
	JobID       string `json:"job_id,omitempty"`
	Fingerprint string `json:"fingerprint,omitempty"`
	Cluster     string `json:"cluster,omitempty"` // HBase's cluster id
}

// A Table lists the files for one table. If two files contain the same cell, the later in Files takes precedence.
type Table struct {
	Name  string `json:"name"`          // empty if the job named no table
	Dir   string `json:"dir,omitempty"` // the parent of its family directories, relative to the manifest
	Files []File `json:"files"`
}

// A File is an HFile at FAMILY/NAME.
type File struct {
	Family   string `json:"family"`
	Name     string `json:"name"`
	FirstRow []byte `json:"first_row"`
	LastRow  []byte `json:"last_row"`
	Bytes    int64  `json:"bytes"`
	Cells    int64  `json:"cells"`
}

// ComputeTotals sums the files of all tables.
func (m *Manifest) ComputeTotals() (fileCount int, byteCount, cellCount int64) {
	for _, table := range m.Tables {
		for _, file := range table.Files {
			fileCount++
			byteCount += file.Bytes
			cellCount += file.Cells
		}
	}
	return fileCount, byteCount, cellCount
}

// ListTableNames returns the names of m.Tables.
func (m *Manifest) ListTableNames() []string {
	names := make([]string, len(m.Tables))
	for i, table := range m.Tables {
		names[i] = table.Name
	}
	return names
}

func (t *Table) getDirectory(root string) string {
	if t.Dir == "" {
		return root
	}
	return vfs.Join(root, t.Dir)
}

func (t *Table) getFilePath(root string, file File) string {
	return vfs.Join(t.getDirectory(root), file.Family, file.Name)
}

func (t *Table) listFamilies() []string {
	var families []string
	for _, file := range t.Files {
		if !slices.Contains(families, file.Family) {
			families = append(families, file.Family)
		}
	}
	return families
}

// WriteManifest atomically writes m to dir, which contains its HFiles.
func WriteManifest(fsys vfs.FS, dir string, m Manifest) error {
	return writeManifest(fsys, dir, dir, &m)
}

func writeManifest(fsys vfs.FS, tempDirectory, dir string, m *Manifest) error {
	m.Version = formatVersion
	if err := m.validate(); err != nil {
		return fmt.Errorf("%s: %w", vfs.Join(dir, manifestName), err)
	}
	data, err := json.Marshal(m)
	if err != nil {
		return err
	}
	return writeAtomically(fsys, tempDirectory, vfs.Join(dir, manifestName), append(data, '\n'))
}

// writeAtomically writes data to a file in tempDirectory, and renames that to path.
func writeAtomically(fsys vfs.FS, tempDirectory, path string, data []byte) error {
	options := vfs.PendingOptions{TempPath: vfs.Join(tempDirectory, staging.GenerateTempName())}
	return vfs.WriteAtomically(fsys, path, options, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// readManifest returns nil if the directory has no manifest file.
func readManifest(fsys vfs.FS, dir string) (*Manifest, error) {
	path := vfs.Join(dir, manifestName)
	data, err := vfs.ReadFile(fsys, path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	m, err := parseManifest(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return m, nil
}

func parseManifest(data []byte) (*Manifest, error) {
	var m Manifest
	err := json.Unmarshal(data, &m) // decodes the version even if another field has the wrong type
	if m.Version > formatVersion {
		return nil, diag.Errorf("unsupported manifest version %d; the maximum is %d", m.Version, formatVersion).
			WithHint("use the release that wrote it, or a later one")
	}
	if err == nil {
		err = m.validate()
	}
	if err != nil {
		return nil, diag.Errorf("the manifest is corrupt: %w", err).
			WithHint("write the files again")
	}
	return &m, nil
}

// validate also rejects paths outside the directory, because a load moves every file that m lists.
func (m *Manifest) validate() error {
	if m.Version < 1 {
		return errors.New("the version is missing")
	}
	seen := map[string]bool{}
	for _, table := range m.Tables {
		_, err := hbase.ParseTableName(table.Name)
		if err != nil && (table.Name != "" || m.Staged) {
			return fmt.Errorf("invalid table name %q", table.Name)
		}
		if table.Dir != "" && (!fs.ValidPath(table.Dir) || table.Dir == ".") {
			return fmt.Errorf("invalid table directory %q: expected a relative path", table.Dir)
		}
		for _, file := range table.Files {
			if err := file.validate(); err != nil {
				return err
			}
			path := table.getFilePath("", file)
			if seen[path] {
				return fmt.Errorf("duplicate file %q", path[1:])
			}
			seen[path] = true
		}
	}
	return nil
}

func (f File) validate() error {
	for _, name := range []string{f.Family, f.Name} {
		if !fs.ValidPath(name) || name == "." || strings.Contains(name, "/") {
			return fmt.Errorf("invalid family or file name %q", name)
		}
	}
	if f.Family == staging.LockDirectoryName || f.Family == manifestName || f.Family == doneMarkerName {
		return fmt.Errorf("the family name %q is reserved for the load's metadata", f.Family)
	}
	if f.Bytes <= 0 || len(f.FirstRow) == 0 || bytes.Compare(f.FirstRow, f.LastRow) > 0 {
		return fmt.Errorf("invalid size or row range for file %q", f.Family+"/"+f.Name)
	}
	return nil
}
