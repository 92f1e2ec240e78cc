package hbase

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/tsuna/gohbase/pb"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/hferry/hferry/lua/diag"
)

// The protocol, in which every length is a big-endian u32 and "delimited" means that a varint length comes first:
//
//	connect: "HBas" 00 AUTH | the SASL exchange, if any | length | ConnectionHeader
//	call:    length | delimited RequestHeader  | delimited request  | cell block
//	reply:   length | delimited ResponseHeader | delimited response | cell block
const (
	simplePreamble   = "HBas\x00\x50"
	kerberosPreamble = "HBas\x00\x51"
	tokenPreamble    = "HBas\x00\x52"

	connectTimeout   = 10 * time.Second
	maxReplyBytes    = 1<<31 - 1 // Java's maximum array length
	connectionCallID = 1<<32 - 1 // the call id of an exception that closes the connection
)

type call struct {
	method            string
	request, response proto.Message
	cells             []byte
	timeout           time.Duration
	// reserveReply, if set, receives the size of the reply before it is read. If it returns false, the reply is
	// discarded and the call fails with errReplyDiscarded.
	reserveReply func(size int) bool
}

type pendingCall struct {
	replies      chan *reply
	reserveReply func(size int) bool
}

type reply struct {
	header      pb.ResponseHeader
	body        []byte
	isDiscarded bool
}

// A conn multiplexes concurrent calls to one endpoint. Its first failure closes it.
type conn struct {
	address string
	socket  net.Conn
	// transport is the connection below TLS. Closing it cannot block, unlike closing socket.
	transport net.Conn
	layer     *securityLayer // nil under simple authentication
	writeMu   sync.Mutex

	mu           sync.Mutex
	lastID       uint32
	pendingCalls map[uint32]pendingCall
	lastReply    time.Time
	failure      error
	closed       chan struct{}
}

func dial(ctx context.Context, config *Config, target endpoint) (*conn, error) {
	dialCtx, cancel := context.WithTimeout(ctx, min(connectTimeout, config.Timeout))
	defer cancel()
	socket, err := config.Dial(dialCtx, "tcp", target.address)
	if err != nil {
		return nil, cmp.Or[error](context.Cause(ctx), &connectionError{server: target.address, cause: err})
	}
	stream, err := config.tls.Handshake(dialCtx, socket, target.address)
	if err != nil {
		socket.Close()
		failure := &connectionError{server: target.address, cause: fmt.Errorf("TLS handshake: %w", err)}
		return nil, cmp.Or(context.Cause(ctx), classifyTLSError(config, target.address, failure))
	}
	c := &conn{
		address:      target.address,
		socket:       stream,
		transport:    socket,
		pendingCalls: map[uint32]pendingCall{},
		closed:       make(chan struct{}),
	}
	reader := bufio.NewReaderSize(stream, 64<<10)
	stopWatching := context.AfterFunc(dialCtx, func() { socket.Close() })
	err = c.sendConnectionHeader(config, target, reader)
	if !stopWatching() {
		err = cmp.Or[error](
			context.Cause(ctx),
			&connectionError{server: target.address, cause: errors.New("the server accepted the connection but did " +
				"not respond")},
		)
	}
	if err != nil {
		socket.Close()
		return nil, classifyTLSError(config, target.address, err)
	}
	go func() { c.closeWithError(classifyTLSError(config, target.address, c.readReplies(reader))) }()
	return c, nil
}

// classifyTLSError makes err permanent if it is a TLS failure that a retry cannot resolve.
func classifyTLSError(config *Config, server string, err error) error {
	if handshakeErr := config.tls.ClassifyPermanentError(err); handshakeErr != nil {
		return &diag.Error{
			Location: server,
			Cause:    &handshakeError{handshakeErr.Error()},
			Hints:    diag.ListHints(handshakeErr),
		}
	}
	return err
}

func (c *conn) sendConnectionHeader(config *Config, target endpoint, reader *bufio.Reader) (err error) {
	empty := new("")
	header := &pb.ConnectionHeader{
		ServiceName:         &target.service,
		CellBlockCodecClass: new("org.apache.hadoop.hbase.codec.KeyValueCodecWithTags"),
		// Servers withhold cell blocks in Gets, and some exceptions, from clients with a version below 1.4.
		VersionInfo: &pb.VersionInfo{
			Version:     new("2.0.0"),
			Url:         new("hferry"),
			Revision:    empty,
			User:        empty,
			Date:        empty,
			SrcChecksum: empty,
		},
	}
	switch {
	case config.token != nil:
		c.layer, err = authenticateWithToken(config, c.address, c.socket, reader)
	case config.Login != nil:
		c.layer, err = authenticateWithKerberos(config, target, c.socket, reader)
	default:
		header.UserInfo = &pb.UserInformation{EffectiveUser: new(config.Login.User())}
		if _, err := io.WriteString(c.socket, simplePreamble); err != nil {
			return &connectionError{server: c.address, cause: err}
		}
	}
	if err != nil {
		return err
	}
	encoded, err := proto.Marshal(header)
	if err != nil {
		return err
	}
	if c.needsAES(config) {
		err = c.negotiateAES(encoded, reader)
	} else {
		err = c.writeFrame(prefixLength(encoded), nil, connectTimeout)
	}
	if err != nil {
		return &connectionError{server: c.address, cause: err}
	}
	return nil
}

func prefixLength(data []byte) []byte {
	return append(binary.BigEndian.AppendUint32(make([]byte, 0, 4+len(data)), uint32(len(data))), data...)
}

func readLengthPrefixed(reader io.Reader, limit uint32) ([]byte, error) {
	var prefix [4]byte
	if _, err := io.ReadFull(reader, prefix[:]); err != nil {
		return nil, err
	}
	length := binary.BigEndian.Uint32(prefix[:])
	if length > limit {
		return nil, errMalformedReply
	}
	data := make([]byte, length)
	_, err := io.ReadFull(reader, data)
	return data, err
}

func (c *conn) writeFrame(encodedRequest, cells []byte, timeout time.Duration) error {
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	if err := c.socket.SetWriteDeadline(time.Now().Add(timeout)); err != nil {
		return err
	}
	if c.layer.isWrapping() {
		return c.layer.write(c.socket, append(encodedRequest, cells...))
	}
	buffers := net.Buffers{encodedRequest, cells}
	_, err := buffers.WriteTo(c.socket)
	return err
}

func (c *conn) isOpen() bool {
	select {
	case <-c.closed:
		return false
	default:
		return true
	}
}

func (c *conn) closeWithError(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failure == nil {
		c.failure = cause
		close(c.closed)
		c.transport.Close()
	}
}

func (c *conn) readReplies(socket *bufio.Reader) error {
	reader, err := c.layer.newReader(socket)
	if err != nil {
		return err
	}
	for {
		serverReply, err := c.readReply(reader)
		if err != nil {
			return err
		}
		if serverReply.header.GetCallId() == connectionCallID && serverReply.header.Exception != nil {
			return newHandshakeError(parseHeaderException(c.address, serverReply.header.Exception))
		}
		c.mu.Lock()
		replyChannel := c.pendingCalls[serverReply.header.GetCallId()].replies
		delete(c.pendingCalls, serverReply.header.GetCallId())
		c.lastReply = time.Now()
		c.mu.Unlock()
		if replyChannel != nil {
			replyChannel <- serverReply
		}
	}
}

// readReply reads one frame. It decodes the header from a short prefix first, so that it need not allocate a body
// that the call rejects.
func (c *conn) readReply(reader io.Reader) (*reply, error) {
	const prefixSize = 64 // bytes; fits a response header that has no exception
	var length uint32
	if err := binary.Read(reader, binary.BigEndian, &length); err != nil {
		return nil, err
	}
	if length > maxReplyBytes {
		return nil, errMalformedReply
	}
	prefix := make([]byte, min(length, prefixSize))
	if _, err := io.ReadFull(reader, prefix); err != nil {
		return nil, err
	}
	serverReply := new(reply)
	if _, err := readDelimited(
		prefix,
		&serverReply.header,
	); err == nil &&
		!c.reserveReply(serverReply.header.GetCallId(), int(length)) {
		serverReply.isDiscarded = true
		_, err := io.CopyN(io.Discard, reader, int64(length)-int64(len(prefix)))
		return serverReply, err
	}
	frame := make([]byte, length)
	_, err := io.ReadFull(reader, frame[copy(frame, prefix):])
	if err != nil {
		return nil, err
	}
	if serverReply.body, err = readDelimited(
		frame,
		&serverReply.header,
	); err != nil ||
		serverReply.header.CallId == nil {
		return nil, errMalformedReply
	}
	return serverReply, nil
}

func (c *conn) reserveReply(id uint32, size int) bool {
	c.mu.Lock()
	reserve := c.pendingCalls[id].reserveReply
	c.mu.Unlock()
	return reserve == nil || reserve(size)
}

func readDelimited(data []byte, destination proto.Message) (rest []byte, err error) {
	message, byteCount := protowire.ConsumeBytes(data)
	if byteCount < 0 {
		return nil, errMalformedReply
	}
	return data[byteCount:], proto.UnmarshalOptions{AllowPartial: true}.Unmarshal(message, destination)
}

func encodeCall(id uint32, call call) (encodedRequest []byte, err error) {
	header := &pb.RequestHeader{
		CallId:       &id,
		MethodName:   &call.method,
		RequestParam: new(true),
		Timeout:      new(uint32(call.timeout.Milliseconds())),
	}
	if len(call.cells) > 0 {
		header.CellBlockMeta = &pb.CellBlockMeta{Length: new(uint32(len(call.cells)))}
	}
	encodedRequest = make([]byte, 4, 256)
	for _, message := range []proto.Message{header, call.request} {
		encodedRequest = protowire.AppendVarint(encodedRequest, uint64(proto.Size(message)))
		if encodedRequest, err = (proto.MarshalOptions{UseCachedSize: true}).MarshalAppend(
			encodedRequest,
			message,
		); err != nil {
			return nil, fmt.Errorf("encoding %s: %w", call.method, err)
		}
	}
	binary.BigEndian.PutUint32(encodedRequest, uint32(len(encodedRequest)-4+len(call.cells)))
	return encodedRequest, nil
}

// call sends one request, decodes the reply into call.response, and returns the reply's cell block.
func (c *conn) call(ctx context.Context, call call) (cells []byte, err error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	replyChannel := make(chan *reply, 1)
	c.mu.Lock()
	c.lastID = (c.lastID + 1) % (1 << 31)
	id := c.lastID
	c.pendingCalls[id] = pendingCall{replyChannel, call.reserveReply}
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		delete(c.pendingCalls, id)
		c.mu.Unlock()
	}()

	encodedRequest, err := encodeCall(id, call)
	if err != nil {
		return nil, err
	}
	if !c.isOpen() {
		return nil, c.newClosedError(false)
	}
	start := time.Now()
	// A partial write corrupts the stream, so cancellation of ctx interrupts only a write that is blocked.
	stopWatching := context.AfterFunc(ctx, func() { _ = c.socket.SetWriteDeadline(time.Now().Add(time.Second)) })
	err = c.writeFrame(encodedRequest, call.cells, call.timeout)
	stopWatching()
	if err != nil {
		// The server may have sent an exception before it closed the connection.
		select {
		case <-c.closed:
		case <-time.After(100 * time.Millisecond):
			c.closeWithError(err)
		}
	}
	timer := time.NewTimer(call.timeout)
	defer timer.Stop()
	select {
	case serverReply := <-replyChannel:
		return c.decodeReply(serverReply, call)
	case <-c.closed:
		if len(replyChannel) > 0 {
			return c.decodeReply(<-replyChannel, call)
		}
		return nil, c.newClosedError(true)
	case <-ctx.Done():
		return nil, &canceledCallError{context.Cause(ctx)}
	case <-timer.C:
		timeoutErr := fmt.Errorf("no reply to %s in %s", call.method, call.timeout)
		c.mu.Lock()
		// Other calls may have longer timeouts, so the connection is closed only if it is unresponsive.
		isUnresponsive := c.lastReply.Before(start) && len(c.pendingCalls) == 1 ||
			time.Since(c.lastReply) > 2*call.timeout
		c.mu.Unlock()
		if isUnresponsive {
			c.closeWithError(timeoutErr)
		}
		return nil, &connectionError{server: c.address, cause: timeoutErr, sent: true}
	}
}

// newClosedError returns the error of a call on a closed connection.
func (c *conn) newClosedError(sent bool) error {
	var handshakeErr *handshakeError
	switch {
	case errors.As(c.failure, &handshakeErr):
		return c.failure
	case errors.Is(c.failure, errClosed):
		return &canceledCallError{errClosed}
	case errors.Is(c.failure, io.EOF), errors.Is(c.failure, io.ErrUnexpectedEOF):
		return &connectionError{server: c.address, cause: errors.New("the connection was closed"), sent: sent}
	}
	return &connectionError{server: c.address, cause: c.failure, sent: sent}
}

func (c *conn) decodeReply(serverReply *reply, call call) (cells []byte, err error) {
	if serverReply.header.Exception != nil {
		return nil, parseHeaderException(c.address, serverReply.header.Exception)
	}
	if serverReply.isDiscarded {
		return nil, errReplyDiscarded
	}
	cells, err = readDelimited(serverReply.body, call.response)
	if err != nil || len(cells) != int(serverReply.header.CellBlockMeta.GetLength()) {
		c.closeWithError(errMalformedReply)
		return nil, c.newClosedError(true)
	}
	return cells, nil
}
