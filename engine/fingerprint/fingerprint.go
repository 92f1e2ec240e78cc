// Package fingerprint decides whether a run is a rerun of an earlier job, and if not, lists the differences.
//
// A fingerprint is a list of named Components, which the manifest stores. Those that the command line determines are
// hashed into the Key. The dependencies, which are the libraries and lookups that the script opens, are known only
// after the map stage. A rerun therefore takes their names from the manifest and hashes their current state.
//
// Everything that is hashed here is a wire format: changing it invalidates every stored job id. A setting that is not
// given has no Component, and neither the bundled Lua code nor a source's Split.Detail is hashed.
package fingerprint

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"

	"github.com/hferry/hferry/engine/script"
	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/stdlib"
)

// The kinds of Component.
const (
	kindScript    = "script"
	kindParameter = "parameter"
	kindOption    = "option"
	kindArguments = "arguments"
	kindInput     = "input"

	// These are dependencies.
	kindLibrary = "library"
	kindLookup  = "lookup"
	kindTable   = "table" // a live table that a lookup or get reads; it has no hash
)

// A Component is one input that determines a job's cells.
type Component struct {
	Kind string `json:"kind"`
	// Name has Go's string escapes, because a path need not be UTF-8.
	Name string `json:"name,omitempty"`
	// Hash is empty for a live table and for a bundled library.
	Hash string `json:"hash,omitempty"`
}

func newComponent(kind, name, hash string) Component {
	quoted := strconv.Quote(name)
	return Component{Kind: kind, Name: quoted[1 : len(quoted)-1], Hash: hash}
}

func (c Component) unescapeName() string {
	name, err := strconv.Unquote(`"` + c.Name + `"`)
	if err != nil {
		return c.Name
	}
	return name
}

func (c Component) isDependency() bool {
	return c.Kind == kindLibrary || c.Kind == kindLookup || c.Kind == kindTable
}

// String returns the description of the Component for error messages.
func (c Component) String() string {
	switch c.Kind {
	case kindScript:
		return "the script"
	case kindArguments:
		return "the list of inputs"
	case kindOption:
		return "--" + c.Name
	}
	return c.Kind + ` "` + c.Name + `"`
}

// A Job describes a run whose script has executed its top level and whose input is planned.
type Job struct {
	Script *script.Script
	Params map[string]string
	Inputs []string
	Splits []source.Split
	// Lookups has the splits that the top level has loaded.
	Lookups []source.Split
	// ScriptInput is the script's `input` table, and InputFlags applies the command line to it.
	ScriptInput stdlib.Input
	InputFlags  func(*stdlib.Input)

	Table           string
	Timestamp       int64 // 0 unless --timestamp is given
	Direct          bool
	Export, Rejects string

	// PlanLookup plans the argument of a lookup without loading it.
	PlanLookup func(ctx context.Context, argument string) ([]source.Split, error)
}

// A Fingerprint identifies a Job.
type Fingerprint struct {
	job        Job
	components []Component // without dependencies
	libraries  map[string]script.Library
}

// New returns the Fingerprint of job. It must be called before the map stage.
func New(job Job) *Fingerprint {
	f := &Fingerprint{job: job, libraries: job.Script.ListRequiredLibraries()}
	f.addComponent(kindScript, "", cmp.Or(job.Script.Identity, job.Script.Source))
	for _, name := range slices.Sorted(maps.Keys(job.Params)) {
		f.addComponent(kindParameter, name, job.Params[name])
	}
	options := encodeOptions(&job)
	for _, name := range slices.Sorted(maps.Keys(options)) {
		f.addComponent(kindOption, name, options[name])
	}
	f.addComponent(kindArguments, "", job.Inputs...)
	versions := map[string][]string{}
	for _, split := range job.Splits {
		if split.Version != source.LiveVersion {
			versions[split.Name] = append(versions[split.Name], split.Version)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(versions)) {
		f.addComponent(kindInput, name, slices.Compact(versions[name])...)
	}
	return f
}

func (f *Fingerprint) addComponent(kind, name string, values ...string) {
	f.components = append(f.components, newComponent(kind, name, hashStrings(values...)))
}

// hashStrings returns the first 128 bits of the SHA-256 of values, each written as LENGTH:BYTES.
func hashStrings(values ...string) string {
	hash := sha256.New()
	for _, value := range values {
		fmt.Fprintf(hash, "%d:%s", len(value), value)
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

// FindStream returns the name of an input or lookup that has no version, such as a pipe, or "" if all have one.
func (f *Fingerprint) FindStream() string {
	for _, split := range slices.Concat(f.job.Splits, f.job.Lookups) {
		if split.Version == "" {
			return split.Name
		}
	}
	return ""
}

// Key returns the hash of all Components but the dependencies. It is empty if the job reads a stream.
func (f *Fingerprint) Key() string {
	if f.FindStream() != "" {
		return ""
	}
	return Hash(f.components)
}

// Hash returns the combined hash of components.
func Hash(components []Component) string {
	var fields []string
	for _, c := range components {
		fields = append(fields, c.Kind, c.Name, c.Hash)
	}
	return hashStrings(fields...)
}

// ListComponents returns the Components for the manifest. reads are the splits that lookups and get have read by
// the end of the map stage.
func (f *Fingerprint) ListComponents(reads []source.Split) []Component {
	components := slices.Clone(f.components)
	libraries := f.job.Script.ListRequiredLibraries()
	for _, path := range slices.Sorted(maps.Keys(libraries)) {
		components = append(components, newComponent(kindLibrary, path, hashLibrary(libraries[path])))
	}
	byArgument := map[string][]source.Split{}
	for _, split := range reads {
		byArgument[split.Input] = append(byArgument[split.Input], split)
	}
	for _, argument := range slices.Sorted(maps.Keys(byArgument)) {
		splits := byArgument[argument]
		if splits[0].Version == source.LiveVersion {
			components = append(components, newComponent(kindTable, argument, ""))
		} else {
			components = append(components, newComponent(kindLookup, argument, hashLookup(splits)))
		}
	}
	return components
}

func hashLibrary(library script.Library) string {
	if library.Bundled {
		return ""
	}
	return hashStrings(string(library.Source))
}

// hashLookup does not depend on the order or the number of a file's splits. It returns "" for a stream.
func hashLookup(splits []source.Split) string {
	var files []string
	for _, split := range splits {
		if split.Version == "" {
			return ""
		}
		files = append(files, hashStrings(split.Name, split.Version))
	}
	slices.Sort(files)
	return hashStrings(slices.Compact(files)...)
}

// ListLiveTables returns the arguments, such as hbase:T, of the live tables that the job scans, and of those in
// storedComponents.
func (f *Fingerprint) ListLiveTables(storedComponents []Component) []string {
	var arguments []string
	for _, split := range slices.Concat(f.job.Splits, f.job.Lookups) {
		if split.Version == source.LiveVersion {
			arguments = append(arguments, split.Input)
		}
	}
	for _, c := range storedComponents {
		if c.Kind == kindTable {
			arguments = append(arguments, c.unescapeName())
		}
	}
	slices.Sort(arguments)
	return slices.Compact(arguments)
}

// Diff returns the Components that were added, removed or changed relative to storedComponents, with their current
// hashes.
func (f *Fingerprint) Diff(
	ctx context.Context,
	storedComponents []Component,
) (changedComponents []Component, err error) {
	unmatchedHashes := map[Component]string{}
	for _, c := range storedComponents {
		if !c.isDependency() {
			unmatchedHashes[Component{Kind: c.Kind, Name: c.Name}] = c.Hash
		}
	}
	for _, c := range f.components {
		id := Component{Kind: c.Kind, Name: c.Name}
		if unmatchedHashes[id] != c.Hash {
			changedComponents = append(changedComponents, c)
		}
		delete(unmatchedHashes, id)
	}
	for _, c := range storedComponents {
		id := Component{Kind: c.Kind, Name: c.Name}
		if _, isRemoved := unmatchedHashes[id]; isRemoved {
			changedComponents = append(changedComponents, id)
		}
	}
	if len(changedComponents) > 0 { // another script or parameter may have other dependencies
		return changedComponents, nil
	}
	return f.diffDependencies(ctx, storedComponents)
}

func (f *Fingerprint) diffDependencies(
	ctx context.Context,
	storedComponents []Component,
) (changedComponents []Component, err error) {
	for _, c := range storedComponents {
		current := c
		switch c.Kind {
		case kindLibrary:
			current.Hash, err = f.rehashLibrary(c.unescapeName())
		case kindLookup:
			current.Hash, err = f.rehashLookup(ctx, c.unescapeName())
		}
		if err != nil {
			return nil, fmt.Errorf("comparing %s with what an earlier run of this job read: %w", c, err)
		}
		if current != c || c.Kind == kindLookup && c.Hash == "" {
			changedComponents = append(changedComponents, current)
		}
	}
	return changedComponents, nil
}

func (f *Fingerprint) rehashLibrary(path string) (string, error) {
	library, err := f.job.Script.FindLibrary(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return hashLibrary(library), err
}

func (f *Fingerprint) rehashLookup(ctx context.Context, argument string) (string, error) {
	splits, err := f.job.PlanLookup(ctx, argument)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return hashLookup(splits), err
}
