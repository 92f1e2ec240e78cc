package vfs

import (
	"errors"
	"io/fs"
)

// Discard is an FS that accepts new files and stores nothing. All other operations are unsupported.
type Discard struct{}

type discardWriter struct{}

func (discardWriter) Write(p []byte) (int, error) { return len(p), nil }
func (discardWriter) Close() error                { return nil }

func (Discard) GetCapabilities(string) Capabilities { return Capabilities{} }

func (Discard) Create(string) (Writer, error)      { return discardWriter{}, nil }
func (Discard) Mkdir(string, fs.FileMode) error    { return nil }
func (Discard) MkdirAll(string, fs.FileMode) error { return nil }
func (Discard) Chmod(string, fs.FileMode) error    { return nil }
func (Discard) RemoveAll(string) error             { return nil }

func (Discard) Open(string) (Reader, error)        { return nil, errors.ErrUnsupported }
func (Discard) Stat(string) (fs.FileInfo, error)   { return nil, errors.ErrUnsupported }
func (Discard) List(string) ([]fs.FileInfo, error) { return nil, errors.ErrUnsupported }
func (Discard) Rename(string, string) error        { return errors.ErrUnsupported }
