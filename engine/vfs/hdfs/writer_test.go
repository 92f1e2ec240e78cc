package hdfs

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hferry/hferry/engine/hadoopconf"
	"github.com/hferry/hferry/engine/internal/hadooppb"
	"github.com/hferry/hferry/engine/testsupport/testcluster"
	"github.com/hferry/hferry/engine/vfs"
)

const testBlockSize = 1 << 20

// startDataNodes returns a lab with four DataNodes, and the path of a new directory in it.
func startDataNodes(t *testing.T) (*testcluster.Lab, string) {
	lab := testcluster.Start(t, testcluster.Options{DataNodes: true})
	directory := fmt.Sprintf("/tmp/writer-%d", rand.Int64())
	lab.Run(t, "fs", "-mkdir", directory)
	return lab, directory
}

func killDataNode(t *testing.T, lab *testcluster.Lab, index int) {
	lab.Run(t, "kill-datanode", strconv.Itoa(index))
	t.Cleanup(func() { lab.Run(t, "start-datanode", strconv.Itoa(index)) })
}

// assertContents reads path with Hadoop's own client.
func assertContents(t *testing.T, lab *testcluster.Lab, path string, expected []byte) {
	t.Helper()
	if actual := lab.Run(t, "fs", "-cat", path); actual != string(expected) {
		t.Errorf("%s contains %d bytes that differ from the %d expected", path, len(actual), len(expected))
	}
}

func TestWriteRecoversFromDataNodeFailure(t *testing.T) {
	lab, directory := startDataNodes(t)
	data := generateBytes(3*testBlockSize + 100)
	offsets := []int{0, 1, 300_000, testBlockSize, testBlockSize + 1, 2*testBlockSize + 700_000, len(data)}
	for index := range 4 { // each pipeline includes three of the four DataNodes
		t.Run(fmt.Sprint("DataNode ", index), func(t *testing.T) {
			fsys := newTestFS(t, hadoopconf.Config{})
			getPath := func(offset int) string { return fmt.Sprintf("%s/%d-%d", directory, index, offset) }
			writers := map[int]vfs.Writer{}
			for _, offset := range offsets {
				writer, err := fsys.Create("hdfs://" + lab.NameNode() + getPath(offset))
				requireNoError(t, err)
				_, err = writer.Write(data[:offset])
				requireNoError(t, err)
				writers[offset] = writer
			}
			killDataNode(t, lab, index)
			for _, offset := range offsets {
				_, err := writers[offset].Write(data[offset:])
				requireNoError(t, cmp.Or(err, writers[offset].Close()))
			}
			lab.Run(t, "start-datanode", strconv.Itoa(index)) // its stale replicas must not be served
			for _, offset := range offsets {
				assertContents(t, lab, getPath(offset), data)
			}
		})
	}
}

// Without exclusion, the NameNode would assign the dead favored node to every block.
func TestADeadFavoredNodeIsExcluded(t *testing.T) {
	lab, directory := startDataNodes(t)
	fsys := newTestFS(t, hadoopconf.Config{})
	writeBlock := func(name, favoredNode string) []dataNode {
		url := "hdfs://" + lab.NameNode() + directory + "/" + name
		writer, err := fsys.CreateWithPlacement(url, vfs.Placement{FavoredNode: favoredNode})
		requireNoError(t, err)
		_, err = io.WriteString(writer, name)
		requireNoError(t, cmp.Or(err, writer.Close()))
		assertContents(t, lab, directory+"/"+name, []byte(name))
		return writer.(*fileWriter).placement.pipeline
	}
	for index := range 20 { // random placement would omit the node from 25% of pipelines
		pipeline := writeBlock(fmt.Sprint("live", index), lab.DataNode())
		if !slices.ContainsFunc(pipeline, func(node dataNode) bool { return node.address == lab.DataNode() }) {
			t.Errorf("block %d has pipeline %v, expected a replica on %s", index, pipeline, lab.DataNode())
		}
	}
	killDataNode(t, lab, 0)
	if pipeline := writeBlock("dead", lab.DataNode()); len(pipeline) != 3 {
		t.Errorf("pipeline has %d replicas, expected 3", len(pipeline))
	}
}

func TestStoragePolicyAndUmaskAreApplied(t *testing.T) {
	lab, directory := startDataNodes(t)
	fsys := newTestFS(t, hadoopconf.New(map[string]string{"fs.permissions.umask-mode": "077"}))
	url := "hdfs://" + lab.NameNode() + directory + "/private"
	requireNoError(t, fsys.MkdirAll(url, 0o777))
	for policy, expectedID := range map[string]uint32{"ONE_SSD": 10, "NO_SUCH_POLICY": 0} {
		writer, err := fsys.CreateWithPlacement(vfs.Join(url, policy), vfs.Placement{StoragePolicy: policy})
		requireNoError(t, err)
		requireNoError(t, writer.Close())
		info, err := fsys.Stat(vfs.Join(url, policy))
		requireNoError(t, err)
		if id := getStatus(info).GetStoragePolicy(); id != expectedID || info.Mode() != 0o600 {
			t.Errorf(
				"%s: Stat returned policy %d and mode %v, expected %d and 0600",
				policy,
				id,
				info.Mode(),
				expectedID,
			)
		}
	}
	if listing := lab.Run(t, "fs", "-ls", "-d", url); !strings.HasPrefix(listing, "drwx------") {
		t.Errorf("directory listing is %q, expected mode drwx------", listing)
	}
}

func TestParseUmask(t *testing.T) {
	for value, expected := range map[string]string{
		"": "22", "077": "77", "0027": "27", "2": "2", "u=rwx,g=rx,o=": "27", "a=rwx,o-w": "2", "089": "", "u=q": "",
	} {
		umask, err := parseUmask(hadoopconf.New(map[string]string{"fs.permissions.umask-mode": value}))
		if (err != nil) != (expected == "") || err == nil && fmt.Sprintf("%o", umask) != expected {
			t.Errorf("parseUmask(%q) returned %o, error %v; expected %q", value, umask, err, expected)
		}
	}
}

func readPacket(reader io.Reader) ([]byte, error) {
	var packet bytes.Buffer
	if _, err := io.CopyN(&packet, reader, 4); err != nil {
		return nil, err
	}
	_, err := io.CopyN(&packet, reader, int64(binary.BigEndian.Uint32(packet.Bytes())))
	return packet.Bytes(), err
}

// The faults of a NameNode proxy, in addition to exception class names to return.
const (
	dropRequest  = "drop request"
	dropResponse = "drop response"
)

// startProxy relays unsecured RPC to address, and returns the proxy address. getFault returns "" for a call that is
// relayed.
func startProxy(t *testing.T, address string, getFault func(method string) string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	requireNoError(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relayCalls(client, address, getFault)
		}
	}()
	return listener.Addr().String()
}

func relayCalls(client net.Conn, address string, getFault func(method string) string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	_, _ = io.CopyN(server, client, rpcPreambleSize)
	for request, err := readPacket(client); err == nil; request, err = readPacket(client) {
		messages := splitPacket(request)
		if len(messages) < 3 { // the connection context
			_, _ = server.Write(request)
			continue
		}
		var response []byte
		switch fault := getFault(decodeMessage[hadooppb.RequestHeaderProto](messages[1]).GetMethodName()); fault {
		case dropRequest:
			return
		case "", dropResponse:
			_, _ = server.Write(request)
			if response, err = readPacket(server); err != nil || fault == dropResponse {
				return
			}
		default:
			callID := decodeMessage[hadooppb.RpcRequestHeaderProto](messages[0]).GetCallId()
			response = joinPacket(encodeMessage(&hadooppb.RpcResponseHeaderProto{
				CallId: new(uint32(callID)), Status: hadooppb.RpcResponseHeaderProto_ERROR.Enum(),
				ExceptionClassName: new(fault),
			}))
		}
		_, _ = client.Write(response)
	}
}

func TestWriteRecoversFromNameNodeFailover(t *testing.T) {
	lab, directory := startDataNodes(t)
	const standby = "org.apache.hadoop.ipc.StandbyException"
	const notReplicated = "org.apache.hadoop.hdfs.server.namenode.NotReplicatedYetException"
	data := generateBytes(2*testBlockSize + 100)
	for index, testCase := range []struct {
		method    string
		callCount int32
		fault     string
	}{
		{"create", 1, dropRequest}, {"create", 1, dropResponse},
		{"addBlock", 1, dropRequest}, {"addBlock", 1, dropResponse},
		{"addBlock", 2, dropRequest}, {"addBlock", 3, dropResponse},
		{"addBlock", 2, standby}, {"addBlock", 3, notReplicated},
		{"updateBlockForPipeline", 1, dropResponse}, {"updateBlockForPipeline", 3, dropRequest},
		{"complete", 1, dropRequest}, {"complete", 1, dropResponse}, {"complete", 1, standby},
	} {
		t.Run(fmt.Sprint(testCase), func(t *testing.T) {
			t.Parallel()
			var callCount atomic.Int32
			var failedOver atomic.Bool
			proxyAddress := startProxy(t, lab.NameNode(), func(method string) string {
				if failedOver.Load() {
					return standby
				}
				if method != testCase.method || callCount.Add(1) != testCase.callCount {
					return ""
				}
				failedOver.Store(testCase.fault != notReplicated)
				return testCase.fault
			})
			fsys := newTestFS(t, hadoopconf.New(map[string]string{
				"dfs.ha.namenodes.pair":           "a,b",
				"dfs.namenode.rpc-address.pair.a": proxyAddress, "dfs.namenode.rpc-address.pair.b": lab.NameNode(),
			}))
			path := fmt.Sprint(directory, "/", index)
			requireNoError(t, vfs.WriteFile(fsys, "hdfs://pair:8020"+path, data))
			assertContents(t, lab, path, data)
			if callCount.Load() < testCase.callCount {
				t.Errorf("proxy counted %d calls, expected at least %d", callCount.Load(), testCase.callCount)
			}
		})
	}
}

func TestRetriedCreateRejectsExistingFile(t *testing.T) {
	lab, directory := startDataNodes(t)
	otherFS := newTestFS(t, hadoopconf.Config{})
	requireNoError(t, vfs.WriteFile(otherFS, "hdfs://"+lab.NameNode()+directory+"/closed", nil))
	openFile, err := otherFS.Create("hdfs://" + lab.NameNode() + directory + "/open")
	requireNoError(t, err)
	var callCount atomic.Int32
	proxy := startProxy(t, lab.NameNode(), func(method string) string {
		if method == "create" && callCount.Add(1)%2 == 1 {
			return dropResponse
		}
		return ""
	})
	fsys := newTestFS(t, hadoopconf.Config{})
	for _, name := range []string{"closed", "open"} {
		if _, err := fsys.Create("hdfs://" + proxy + directory + "/" + name); !errors.Is(err, fs.ErrExist) {
			t.Errorf("Create(%q) returned %v, expected %v", name, err, fs.ErrExist)
		}
	}
	requireNoError(t, openFile.Close())
}

func TestBlockCopyErrorIsResetAtNextBlock(t *testing.T) {
	writer := &fileWriter{blockSize: 4 * blockCopyMemory}
	writer.copySpace.Dir = t.TempDir() + "/missing"
	writer.copyChunk(make([]byte, writer.blockSize))
	if !errors.Is(writer.copyError, os.ErrNotExist) {
		t.Errorf("copyError is %v, expected %v", writer.copyError, os.ErrNotExist)
	}
	writer.copyChunk([]byte("next block"))
	if writer.copyError != nil || writer.copyStart != writer.blockSize {
		t.Errorf("copyError = %v, copyStart = %d; expected nil and blockSize", writer.copyError, writer.copyStart)
	}
}
