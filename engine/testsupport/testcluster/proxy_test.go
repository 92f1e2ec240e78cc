package testcluster

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"testing"

	"github.com/tsuna/gohbase/pb"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

func encodeRequest(t *testing.T, callID uint32, method string) []byte {
	t.Helper()
	header, err := proto.Marshal(&pb.RequestHeader{CallId: &callID, MethodName: &method})
	if err != nil {
		t.Fatal(err)
	}
	body := protowire.AppendBytes(nil, header)
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)
}

// echoRequests returns each request frame as its response, and counts the frames until the connection closes.
func echoRequests(server io.ReadWriter) (requestCount int) {
	_, _ = io.CopyN(io.Discard, server, int64(len(simplePreamble)))
	_, _ = readFrame(server) // the connection header
	for ; ; requestCount++ {
		frame, err := readFrame(server)
		if err != nil {
			return requestCount
		}
		_, _ = server.Write(frame)
	}
}

func TestProxyDropsOnlyTheSelectedCall(t *testing.T) {
	for action, expectedRequestCount := range map[Action]int{DropRequest: 1, DropReply: 2, Disconnect: 2} {
		proxy := NewProxy(t)
		proxy.Drop("Scan", 2, action)
		client, proxyClientEnd := net.Pipe()
		proxyServerEnd, server := net.Pipe()
		go proxy.relayFrames(proxyClientEnd, proxyServerEnd)
		requestCounts := make(chan int)
		go func() { requestCounts <- echoRequests(server) }()

		firstRequest := encodeRequest(t, 1, "Scan")
		const emptyConnectionHeader = "\x00\x00\x00\x00"
		_, _ = client.Write(append([]byte(simplePreamble+emptyConnectionHeader), firstRequest...))
		if response, err := readFrame(client); err != nil || !bytes.Equal(response, firstRequest) {
			t.Fatalf("action %d: first response %q, error %v, expected %q", action, response, err, firstRequest)
		}
		_, _ = client.Write(encodeRequest(t, 2, "Scan"))
		if response, err := readFrame(client); err == nil {
			t.Fatalf("action %d: second response %q, expected a closed connection", action, response)
		}
		if actual := <-requestCounts; actual != expectedRequestCount {
			t.Errorf("action %d: the server received %d requests, expected %d", action, actual, expectedRequestCount)
		}
		callCount, droppedCount := proxy.CallCount("Scan"), proxy.DroppedCount()
		if callCount != 2 || droppedCount != 1 {
			t.Errorf("action %d: %d calls and %d dropped, expected 2 and 1", action, callCount, droppedCount)
		}
	}
}
