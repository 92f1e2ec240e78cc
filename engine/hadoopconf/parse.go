package hadoopconf

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/hferry/hferry/lua/diag"
)

const (
	maxFiles    = 100 // terminates an include cycle
	maxFileSize = 16 << 20
)

// An element is a configuration, a property, an include or its fallback.
type element struct {
	XMLName   xml.Name
	Name      string    `xml:"name"`
	Value     string    `xml:"value"`
	Final     string    `xml:"final"`
	NameAttr  string    `xml:"name,attr"`
	ValueAttr string    `xml:"value,attr"`
	FinalAttr string    `xml:"final,attr"`
	Href      string    `xml:"href,attr"`
	Children  []element `xml:",any"`
}

type parser struct {
	values    map[string]string
	final     map[string]bool
	fileCount int
	readFile  func(path string) ([]byte, error)
}

func newParser() *parser {
	return &parser{values: map[string]string{}, final: map[string]bool{}, readFile: readFile}
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("%s: the site file exceeds the limit of 16 MiB", path)
	}
	return data, err
}

func (p *parser) parseFile(path string) error {
	data, err := p.readFile(path)
	if err != nil {
		return err
	}
	return p.parseDocument(path, data)
}

func (p *parser) parseDocument(path string, data []byte) error {
	p.fileCount++
	if p.fileCount > maxFiles {
		return diag.Errorf("%s: more than %d files are included", path, maxFiles).
			WithHint("remove the cyclic include of this file")
	}
	decoder := xml.NewDecoder(bytes.NewReader(data))
	decoder.CharsetReader = func(charset string, input io.Reader) (io.Reader, error) {
		encoding, err := htmlindex.Get(charset)
		if err != nil {
			return nil, err
		}
		return encoding.NewDecoder().Reader(input), nil
	}
	for isFirstElement := true; ; isFirstElement = false { // an included file may be a bare list of properties
		var root element
		err := decoder.Decode(&root)
		if errors.Is(err, io.EOF) && !isFirstElement {
			return nil
		}
		if err != nil {
			line, _ := decoder.InputPos()
			return diag.Errorf("%s:%d: invalid XML: %w", path, line, err).
				WithHint("fix the file, or copy it again from the cluster")
		}
		if err := p.visitElement(path, root); err != nil {
			return err
		}
	}
}

func (p *parser) visitElement(path string, node element) error {
	switch node.XMLName.Local {
	case "property":
		p.setProperty(node)
	case "include":
		return p.includeFile(path, node)
	case "configuration", "fallback":
		for _, child := range node.Children {
			if err := p.visitElement(path, child); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *parser) setProperty(property element) {
	name := strings.TrimSpace(cmp.Or(property.Name, property.NameAttr))
	if name == "" || p.final[name] {
		return
	}
	if value := cmp.Or(property.Value, property.ValueAttr); value != "" { // Hadoop ignores an empty value
		p.values[name] = value
	}
	p.final[name] = strings.TrimSpace(cmp.Or(property.Final, property.FinalAttr)) == "true"
}

func (p *parser) includeFile(parentPath string, node element) error {
	path := strings.TrimPrefix(strings.TrimPrefix(node.Href, "file://"), "file:")
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(parentPath), path)
	}
	data, err := p.readFile(path)
	if err == nil {
		return p.parseDocument(path, data)
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		for _, child := range node.Children {
			if child.XMLName.Local == "fallback" {
				return p.visitElement(parentPath, child)
			}
		}
	}
	return diag.Errorf("%s: cannot include %q: %w", parentPath, node.Href, err).
		WithHint("copy that file from the cluster too")
}
