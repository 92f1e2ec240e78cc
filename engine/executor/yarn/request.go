package yarn

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"time"

	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/engine/vfs/localfs"
	"github.com/hferry/hferry/lua/diag"
)

// A Request identifies data that only the driver has. A script may first use a library or a lookup inside map, so
// tasks request them on demand. The driver answers each Request once, so all tasks get identical data.
type Request struct {
	Kind, Name string
}

// fileRequest is the Kind of Request for a path on the driver's machine. taskFS sends it.
const fileRequest = "file"

// minLocalizedBytes is the minimum size of a prefetched file that YARN copies to each node. Tasks read others on HDFS.
const minLocalizedBytes = 4 << 20

func (r Request) computeHash() string {
	sum := sha256.Sum256([]byte(r.Kind + "\x00" + r.Name))
	return hex.EncodeToString(sum[:16])
}

// A responseHeader is the start of a response file, whose layout is: u32 length | header | file contents.
type responseHeader struct {
	Err     *remoteError
	Value   []byte
	Info    fileInfo
	Entries []fileInfo
}

// A remoteError is the serializable form of the driver's error for a Request.
type remoteError struct {
	Message    string
	Hints      []string
	IsNotExist bool
}

func (e *remoteError) Error() string        { return e.Message }
func (e *remoteError) ListHints() []string  { return e.Hints }
func (e *remoteError) Is(target error) bool { return e.IsNotExist && target == fs.ErrNotExist }

type fileInfo struct {
	BaseName  string
	SizeBytes int64
	FileMode  fs.FileMode
	Modified  time.Time
}

func newFileInfo(info fs.FileInfo) fileInfo {
	return fileInfo{info.Name(), info.Size(), info.Mode(), info.ModTime()}
}

func (i fileInfo) Name() string       { return i.BaseName }
func (i fileInfo) Size() int64        { return i.SizeBytes }
func (i fileInfo) Mode() fs.FileMode  { return i.FileMode }
func (i fileInfo) ModTime() time.Time { return i.Modified }
func (i fileInfo) IsDir() bool        { return i.FileMode.IsDir() }
func (i fileInfo) Sys() any           { return nil }

// answerRequest writes the response to request, unless it exists, and returns the size of the requested file.
func (j *Job) answerRequest(request Request) (int64, error) {
	if j.answeredRequests[request.computeHash()] {
		return 0, nil
	}
	j.answeredRequests[request.computeHash()] = true
	var header responseHeader
	var err error
	switch request.Kind {
	case fileRequest:
		header, err = buildFileHeader(j.dir.fs, request.Name)
		if err == nil && !header.Info.IsDir() {
			return header.Info.SizeBytes, j.answerFileRequest(request, header)
		}
	case hdfsTokenRequest, hbaseTokenRequest:
		header.Value, err = j.tokens.answerRequest(request)
	default:
		header.Value, err = j.submission.HandleRequest(request)
	}
	return header.Info.SizeBytes, j.writeResponse(request, header, &bytes.Reader{}, err)
}

// answerFileRequest writes the response for a regular file, and fails if the file changes during the copy.
func (j *Job) answerFileRequest(request Request, header responseHeader) error {
	return vfs.ReadVersion(j.dir.fs, request.Name, vfs.VersionOf(header.Info), func(fsys vfs.FS) error {
		file, err := fsys.Open(request.Name)
		if err != nil {
			return j.writeResponse(request, header, &bytes.Reader{}, err)
		}
		defer file.Close()
		return j.writeResponse(request, header, file, nil)
	})
}

// writeResponse stores the response to request. The task receives requestErr, if it is not nil.
func (j *Job) writeResponse(request Request, header responseHeader, contents io.Reader, requestErr error) error {
	if requestErr != nil {
		header.Err = &remoteError{requestErr.Error(), diag.ListHints(requestErr), errors.Is(requestErr, fs.ErrNotExist)}
	}
	encoded := Encode(header)
	encoded = append(binary.BigEndian.AppendUint32(nil, uint32(len(encoded))), encoded...)
	return j.dir.writeFile(io.MultiReader(bytes.NewReader(encoded), contents), responsesDir, request.computeHash())
}

func buildFileHeader(fsys vfs.FS, path string) (header responseHeader, err error) {
	info, err := fsys.Stat(path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return header, pathErr.Err
	} else if err != nil {
		return header, err
	}
	header.Info = newFileInfo(info)
	if info.Mode().IsRegular() {
		return header, nil
	}
	if !info.IsDir() {
		return header, diag.Errorf("it is a pipe or a device, which tasks can't read").
			WithHint("save it to a file first")
	}
	entries, err := fsys.List(path)
	for _, entry := range entries {
		header.Entries = append(header.Entries, newFileInfo(entry))
	}
	return header, err
}

// A response is an open response file. The caller must close it.
type response struct {
	responseHeader
	*io.SectionReader
	io.Closer
}

// FetchValue returns the driver's response to request, which must not be a fileRequest.
func (t *Task) FetchValue(ctx context.Context, request Request) ([]byte, error) {
	header, err := t.fetchHeader(ctx, request)
	return header.Value, err
}

// fetchHeader returns the header of the response to request.
func (t *Task) fetchHeader(ctx context.Context, request Request) (responseHeader, error) {
	openedResponse, err := t.openResponse(ctx, request)
	if err != nil {
		return responseHeader{}, err
	}
	return openedResponse.responseHeader, openedResponse.Close()
}

func (t *Task) openResponse(ctx context.Context, request Request) (*response, error) {
	file, err := localfs.FS{}.Open(request.computeHash()) // present if YARN has localized it
	path := t.dir.joinPath(responsesDir, request.computeHash())
	if err != nil {
		file, err = t.dir.fs.Open(path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = t.dir.writeFile(bytes.NewReader(Encode(request)), statusDir, request.computeHash()+"."+statusRequest)
		if err == nil {
			file, err = t.awaitFile(ctx, path)
		}
	}
	if err != nil {
		return nil, err
	}
	openedResponse := &response{Closer: file}
	var size uint32
	if err = binary.Read(file, binary.BigEndian, &size); err == nil {
		encoded := make([]byte, size)
		if _, err = io.ReadFull(file, encoded); err == nil {
			openedResponse.responseHeader, err = Decode[responseHeader](encoded)
		}
	}
	if err == nil && openedResponse.Err != nil {
		err = openedResponse.Err
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	openedResponse.SectionReader = io.NewSectionReader(file, 4+int64(size), openedResponse.Info.SizeBytes)
	return openedResponse, nil
}
