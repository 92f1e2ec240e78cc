package hbase

import (
	"bufio"
	"encoding/binary"
	"io"
	"slices"
)

const wrapChunkSize = 1 << 20

// A messageWrapper signs or encrypts the messages of one connection. Neither method is safe for concurrent use.
type messageWrapper interface {
	wrap(data []byte) ([]byte, error)
	unwrap(token []byte) ([]byte, error)
}

// A securityLayer is the result of a SASL exchange. It is nil under simple authentication.
type securityLayer struct {
	server     string
	protection byte
	wrapper    messageWrapper
}

// isWrapping reports whether calls and replies are sent as wrapped tokens.
func (l *securityLayer) isWrapping() bool { return l != nil && l.protection != authentication }

func (l *securityLayer) write(writer io.Writer, data []byte) error {
	for chunk := range slices.Chunk(data, wrapChunkSize) {
		token, err := l.wrapper.wrap(chunk)
		if err != nil {
			return err
		}
		if _, err := writer.Write(prefixLength(token)); err != nil {
			return err
		}
	}
	return nil
}

// newReader returns the stream of replies. A server that rejects the last GSSAPI step sends an unwrapped error instead
// of the first reply: u32 1 | class | message.
func (l *securityLayer) newReader(reader *bufio.Reader) (io.Reader, error) {
	if l == nil {
		return reader, nil
	}
	if status, err := reader.Peek(4); err == nil && binary.BigEndian.Uint32(status) == 1 {
		_, _ = reader.Discard(4)
		class, _ := readLengthPrefixed(reader, maxSASLToken)
		return nil, newKerberosRejection(readSASLException(l.server, string(class), reader))
	}
	if !l.isWrapping() {
		return reader, nil
	}
	return &unwrappingReader{wrapper: l.wrapper, reader: reader}, nil
}

type unwrappingReader struct {
	wrapper messageWrapper
	reader  io.Reader
	data    []byte
}

func (r *unwrappingReader) Read(destination []byte) (int, error) {
	for len(r.data) == 0 {
		token, err := readLengthPrefixed(r.reader, maxReplyBytes)
		if err != nil {
			return 0, err
		}
		if r.data, err = r.wrapper.unwrap(token); err != nil {
			return 0, err
		}
	}
	n := copy(destination, r.data)
	r.data = r.data[n:]
	return n, nil
}
