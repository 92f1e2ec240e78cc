package file

import (
	"io"
	"path"
	"slices"
	"strings"

	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/engine/source/file/fileformat"
	"github.com/hferry/hferry/engine/source/file/parquet"
	"github.com/hferry/hferry/engine/source/file/text"
	"github.com/hferry/hferry/lua/diag"
)

// A Format converts files to rows. Its contract is in package fileformat, which the implementations import.
type Format = fileformat.Format

// formatConstructors registers the formats. The first is the default if no extension or magic matches.
var formatConstructors = []func(source.Options) Format{
	text.NewFormat,
	parquet.NewFormat,
}

// A registeredFormat is a Format with its cached Descriptor.
type registeredFormat struct {
	fileformat.Descriptor
	format Format
}

// A formatRegistry selects among formats. Its first entry is the default.
type formatRegistry []registeredFormat

func newFormatRegistry(options source.Options, constructors []func(source.Options) Format) formatRegistry {
	registry := make(formatRegistry, len(constructors))
	for i, newFormat := range constructors {
		format := newFormat(options)
		registry[i] = registeredFormat{format.Describe(), format}
	}
	return registry
}

// ListFormatNames returns the valid values of input.format.
func ListFormatNames() []string {
	return newFormatRegistry(source.Options{}, formatConstructors).listNames()
}

func (r formatRegistry) listNames() (names []string) {
	for i := range r {
		names = append(names, r[i].Names...)
	}
	return names
}

// findByName returns the format that has name among its Names, or the default if name is empty.
func (r formatRegistry) findByName(name string) (*registeredFormat, error) {
	for i := range r {
		if name == "" || slices.Contains(r[i].Names, name) {
			return &r[i], nil
		}
	}
	names := r.listNames()
	last := len(names) - 1
	return nil, diag.Errorf("the format %q is unknown", name).
		WithHint("use %s or %s", strings.Join(names[:last], ", "), names[last])
}

// findByMagic returns the format whose magic matches head, or nil.
func (r formatRegistry) findByMagic(head string) *registeredFormat {
	for i := range r {
		if r[i].MatchMagic != nil && r[i].MatchMagic(head) {
			return &r[i]
		}
	}
	return nil
}

// matchExtension returns the format name for the extension of filePath, ignoring that of a codec, or "".
func (r formatRegistry) matchExtension(filePath string) string {
	if slices.ContainsFunc(codecs, func(c codec) bool { return c.matchesExtension(filePath) }) {
		filePath = strings.TrimSuffix(filePath, path.Ext(filePath))
	}
	for i := range r {
		if name, ok := r[i].Extensions[getExtension(filePath)]; ok {
			return name
		}
	}
	return ""
}

func getExtension(name string) string { return strings.ToLower(path.Ext(name)) }

// detectFormatName returns the format name from input.format, the extension or the magic of filePath, in that order,
// or "" if none sets it. size is 0 for a stream, whose magic is not read.
func (r *Reader) detectFormatName(filePath string, size int64) (string, error) {
	if r.options.Format != "" {
		return r.options.Format, nil
	}
	if name := r.formats.matchExtension(filePath); name != "" || size < fileformat.MagicBytes {
		return name, nil
	}
	file, err := r.fsys.Open(filePath)
	if err != nil {
		return "", wrapPathError(filePath, err)
	}
	defer file.Close()
	head := make([]byte, fileformat.MagicBytes)
	if _, err := io.ReadFull(file, head); err != nil {
		return "", wrapPathError(filePath, err)
	}
	if format := r.formats.findByMagic(string(head)); format != nil {
		return format.Names[0], nil
	}
	return "", nil
}

// checkMagic returns an error if head, the first decompressed bytes of filePath, identifies a format other than
// expected.
func (r formatRegistry) checkMagic(head, filePath string, expected *registeredFormat) error {
	switch actual := r.findByMagic(head); {
	case actual == nil:
		return checkUnsupportedMagic(head, filePath)
	case actual == expected:
		return nil
	case actual.NeedsRandomAccess:
		return actual.newRandomAccessError()
	default:
		return diag.Errorf("the input is %s, not %s", actual.Title, expected.Title).
			WithHint("set format = %q", actual.Names[0])
	}
}

func (f *registeredFormat) newRandomAccessError() error {
	return diag.Errorf("the input is %s, which can't be read as text, from a pipe or inside a compressed file",
		f.Title).
		WithHint("save it as a plain file, and leave `format` unset or set it to %q", f.Names[0])
}
