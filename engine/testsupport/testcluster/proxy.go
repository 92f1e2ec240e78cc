package testcluster

import (
	"bufio"
	"context"
	"encoding/binary"
	"io"
	"net"
	"sync"
	"testing"

	"github.com/tsuna/gohbase/pb"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// Action is how a Proxy handles an RPC. Every action except Pass closes the client's connection.
type Action int

// The actions of a Proxy.
const (
	Pass        Action = iota
	DropRequest        // the server does not receive the request
	DropReply          // the server executes the request, and the response is dropped
	Disconnect         // the client is disconnected while the server executes the request
)

// A Proxy relays loopback connections between a client and the lab's HBase servers, and drops selected RPCs. It parses
// unauthenticated HBase RPC, and forwards any other protocol unchanged.
type Proxy struct {
	mu           sync.Mutex
	policy       func(method string, callNumber int) Action
	callCounts   map[string]int
	droppedCount int
	conns        []net.Conn
}

// NewProxy returns a Proxy that forwards every RPC, and is closed when the test ends.
func NewProxy(t testing.TB) *Proxy {
	p := &Proxy{callCounts: map[string]int{}}
	t.Cleanup(func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		for _, conn := range p.conns {
			conn.Close()
		}
	})
	return p
}

// SetPolicy resets the counters, and calls policy for each RPC with its method, such as "Scan", and its 1-based call
// number. The RPC blocks until policy returns, so policy can inject a region split. policy may run concurrently.
func (p *Proxy) SetPolicy(policy func(method string, callNumber int) Action) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.policy, p.callCounts, p.droppedCount = policy, map[string]int{}, 0
}

// Drop sets a policy that applies action to one call of method.
func (p *Proxy) Drop(method string, callNumber int, action Action) {
	p.SetPolicy(func(actualMethod string, actualNumber int) Action {
		if actualMethod == method && actualNumber == callNumber {
			return action
		}
		return Pass
	})
}

// CallCount returns the number of calls of method since SetPolicy.
func (p *Proxy) CallCount(method string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.callCounts[method]
}

// DroppedCount returns the number of calls with an action other than Pass since SetPolicy.
func (p *Proxy) DroppedCount() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.droppedCount
}

// Dial connects to the address through the proxy. It has the signature of a client's dial hook.
func (p *Proxy) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	server, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	clientEnd, proxyEnd, err := newLoopbackPair()
	if err != nil {
		server.Close()
		return nil, err
	}
	p.mu.Lock()
	p.conns = append(p.conns, server, proxyEnd)
	p.mu.Unlock()
	go p.relayFrames(proxyEnd, server)
	return clientEnd, nil
}

func newLoopbackPair() (clientEnd, proxyEnd net.Conn, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, nil, err
	}
	defer listener.Close()
	if clientEnd, err = net.Dial("tcp", listener.Addr().String()); err != nil {
		return nil, nil, err
	}
	proxyEnd, err = listener.Accept()
	return clientEnd, proxyEnd, err
}

func (p *Proxy) chooseAction(method string) Action {
	p.mu.Lock()
	p.callCounts[method]++
	policy, callNumber := p.policy, p.callCounts[method]
	p.mu.Unlock()
	if policy == nil {
		return Pass
	}
	action := policy(method, callNumber)
	if action != Pass {
		p.mu.Lock()
		p.droppedCount++
		p.mu.Unlock()
	}
	return action
}

const simplePreamble = "HBas\x00\x50"

// relayFrames copies frames between client and server until the first error in either direction.
func (p *Proxy) relayFrames(client, server net.Conn) {
	requests := bufio.NewReader(client)
	if preamble, _ := requests.Peek(len(simplePreamble)); string(preamble) != simplePreamble {
		go func() { _, _ = io.Copy(client, server); client.Close() }()
		_, _ = io.Copy(server, requests)
		server.Close()
		return
	}
	var droppedIDs sync.Map // call ids
	go func() {
		defer server.Close()
		defer client.Close()
		for {
			frame, err := readFrame(server)
			if err != nil {
				return
			}
			id, _ := parseHeader(frame)
			if _, isDropped := droppedIDs.Load(id); isDropped {
				return
			}
			_, _ = client.Write(frame) // a dropped call must complete even if the client has disconnected
		}
	}()
	_, _ = io.CopyN(server, requests, int64(len(simplePreamble)))
	for isFirstFrame := true; ; isFirstFrame = false {
		frame, err := readFrame(requests)
		if err != nil {
			server.Close()
			return
		}
		action := Pass
		if !isFirstFrame { // the first frame is the connection's header
			id, method := parseHeader(frame)
			action = p.chooseAction(method)
			if action != Pass {
				droppedIDs.Store(id, true)
			}
		}
		if action == DropRequest {
			server.Close()
			return
		}
		_, _ = server.Write(frame)
		if action == Disconnect {
			client.Close()
			return
		}
	}
}

// readFrame returns a frame with its length prefix.
func readFrame(r io.Reader) ([]byte, error) {
	frame := make([]byte, 4)
	if _, err := io.ReadFull(r, frame); err != nil {
		return nil, err
	}
	frame = append(frame, make([]byte, binary.BigEndian.Uint32(frame))...)
	_, err := io.ReadFull(r, frame[4:])
	return frame, err
}

// parseHeader reads the call id of a request or reply, and the method of a request.
func parseHeader(frame []byte) (id uint64, method string) {
	header, _ := protowire.ConsumeBytes(frame[4:])
	var message pb.RequestHeader          // a ResponseHeader has its call id in the same field
	_ = proto.Unmarshal(header, &message) // a malformed frame has id 0 and no method
	return uint64(message.GetCallId()), message.GetMethodName()
}
