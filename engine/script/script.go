// Package script finds a job's script and the libraries that it may require.
package script

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/hferry/hferry/engine/source/file"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/scripts"
	"github.com/hferry/hferry/stdlib"
)

// A Script is Lua source with its library search path: its directory, each --lib, then the bundled libraries.
type Script struct {
	Name, Source string
	// Identity replaces Source in a job's fingerprint if hferry supplies the source, which may change between releases.
	Identity string

	directories  []fs.FS
	bundled      fs.FS
	fetchLibrary func(path string) ([]byte, error) // if set, replaces directories and bundled
	mu           sync.Mutex
	required     map[string]Library
}

// A Library is a file that require finds.
type Library struct {
	Source  []byte
	Bundled bool
}

// Open reads a file, or a bundled job if the name starts with @.
func Open(name string, libraryDirs []string) (*Script, error) {
	if job, bundled := strings.CutPrefix(name, "@"); bundled {
		source, err := readBundledJob(job)
		if err != nil {
			return nil, err
		}
		return NewGenerated(name, string(source), name, libraryDirs)
	}
	source, err := readScriptFile(name)
	if err != nil {
		return nil, err
	}
	return New(name, string(source), append([]string{filepath.Dir(name)}, libraryDirs...))
}

// NewGenerated is New for source that hferry supplies. identity is the user input that selects or generates it.
func NewGenerated(name, source, identity string, libraryDirs []string) (*Script, error) {
	s, err := New(name, source, libraryDirs)
	if err != nil {
		return nil, err
	}
	s.Identity = identity
	return s, nil
}

// New returns a Script with the given source text.
func New(name, source string, libraryDirs []string) (*Script, error) {
	s := &Script{Name: name, Source: source, required: map[string]Library{}}
	for _, dir := range libraryDirs {
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			return nil, diag.Errorf("--lib %s: no such directory", dir).
				WithHint("name the directory that contains the .lua files")
		}
		s.directories = append(s.directories, os.DirFS(dir))
	}
	bundled, err := fs.Sub(scripts.FS, "lib")
	s.bundled = bundled
	return s, err
}

// NewRemote returns a Script that gets all its libraries, bundled ones too, from fetch.
func NewRemote(name, source string, fetch func(path string) ([]byte, error)) *Script {
	return &Script{Name: name, Source: source, fetchLibrary: fetch, required: map[string]Library{}}
}

// ReadLibrary returns the source that require would find at a path, such as util/keys.lua.
func (s *Script) ReadLibrary(path string) ([]byte, error) { return libraryFS{s}.ReadFile(path) }

func readScriptFile(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, diag.Errorf("%s: can't read the script: %w", name, errors.Unwrap(err)).
			WithHint("check the path; a bundled job starts with @, and `hferry doc` lists them")
	}
	defer file.Close()
	const limit = 64 << 20
	source, err := io.ReadAll(io.LimitReader(file, limit))
	switch strings.ToLower(filepath.Ext(name)) {
	case ".csv", ".tsv", ".jsonl", ".parquet", ".gz":
		err = fmt.Errorf("extension %q indicates a data file", filepath.Ext(name))
	}
	if len(source) == limit {
		err = errors.New("its size exceeds 64 MiB")
	}
	if err != nil {
		return nil, diag.Errorf("%s is not a script: %w", name, err).
			WithHint("name the script first, and then the input; `hferry new INPUT` writes one")
	}
	return source, nil
}

func readBundledJob(name string) ([]byte, error) {
	if source, err := fs.ReadFile(scripts.FS, "jobs/"+name+".lua"); err == nil {
		return source, nil
	}
	paths, _ := fs.Glob(scripts.FS, "jobs/*.lua") // fails only for a malformed pattern
	var jobs []string
	for _, path := range paths {
		if !strings.HasSuffix(path, "_test.lua") {
			jobs = append(jobs, "@"+strings.TrimSuffix(filepath.Base(path), ".lua"))
		}
	}
	return nil, diag.Errorf("@%s: no such bundled job", name).
		WithHint("use one of %s", strings.Join(jobs, ", "))
}

// Options configure one execution of a Script.
type Options struct {
	Params    map[string]string
	Timestamp int64 // the job timestamp, in milliseconds
	// Sequential, if set, overrides the script's input.sequential.
	Sequential *bool
	// Plain runs the source as ordinary Lua 5.1, not as a job. Print then receives the output of print.
	Plain bool
	Print func(line string)
}

// Compile parses s. The result can be started once for each worker.
func (s *Script) Compile(options Options) (*stdlib.Script, error) {
	config := stdlib.Config{
		Name:         s.Name,
		Source:       s.Source,
		Libraries:    []fs.FS{libraryFS{s}},
		FormatNames:  file.ListFormatNames(),
		Params:       options.Params,
		Now:          options.Timestamp,
		Plain:        options.Plain,
		Lua51Numbers: options.Plain,
		Print:        options.Print,
	}
	if options.Sequential != nil {
		config.Sequential = *options.Sequential
		config.Parallel = !*options.Sequential
	}
	return stdlib.Compile(config)
}

// Start compiles s and runs its top level in one VM.
func (s *Script) Start(ctx context.Context, options Options, host stdlib.Host) (*stdlib.VM, error) {
	compiled, err := s.Compile(options)
	if err != nil {
		return nil, err
	}
	return compiled.Start(ctx, host)
}

// ListRequiredLibraries returns each library that has been read, by its path.
func (s *Script) ListRequiredLibraries() map[string]Library {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.required)
}

// FindLibrary reads the library at path, and does not add it to ListRequiredLibraries.
func (s *Script) FindLibrary(path string) (Library, error) {
	if s.fetchLibrary != nil {
		source, err := s.fetchLibrary(path)
		return Library{Source: source}, err
	}
	file, bundled, err := s.openLibrary(path)
	if err != nil {
		return Library{}, err
	}
	defer file.Close()
	source, err := io.ReadAll(file)
	return Library{Source: source, Bundled: bundled}, err
}

func (s *Script) openLibrary(path string) (file fs.File, bundled bool, err error) {
	for _, directory := range s.directories {
		file, err = directory.Open(path)
		if !errors.Is(err, fs.ErrNotExist) {
			return file, false, err
		}
	}
	if s.bundled == nil {
		return nil, false, &fs.PathError{Op: "open", Path: path, Err: fs.ErrNotExist}
	}
	file, err = s.bundled.Open(path)
	return file, true, err
}

// libraryFS is the union of the library directories. It reads each file once, so that all workers get the same source.
type libraryFS struct{ *Script }

func (l libraryFS) Open(path string) (fs.File, error) {
	file, _, err := l.openLibrary(path)
	return file, err
}

func (l libraryFS) ReadFile(path string) ([]byte, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, cached := l.required[path]; !cached {
		library, err := l.FindLibrary(path)
		if err != nil {
			return nil, err
		}
		l.required[path] = library
	}
	return bytes.Clone(l.required[path].Source), nil
}
