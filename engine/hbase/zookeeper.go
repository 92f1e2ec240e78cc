package hbase

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/tsuna/gohbase/pb"
	"google.golang.org/protobuf/proto"

	"github.com/hferry/hferry/engine/tlsconf"
	"github.com/hferry/hferry/lua/diag"
)

const zookeeperTimeout = 5 * time.Second

// An ensemble is the ZooKeeper servers of a cluster, and HBase's parent znode.
type ensemble struct {
	servers []string
	parent  string
	tls     *tlsconf.Client // nil for plain text
}

func (e ensemble) String() string { return strings.Join(e.servers, ",") + e.parent }

func (e ensemble) describe() string { return "ZooKeeper at " + e.String() }

func findEnsemble(config Config) (ensemble, error) {
	if config.ZooKeeper != "" {
		hosts, parent, _ := strings.Cut(config.ZooKeeper, "/")
		return newEnsemble(hosts, "2181", cmp.Or(parent, "hbase"))
	}
	getSetting := config.Site.Get
	// A cluster may have a separate ensemble for clients.
	hosts := cmp.Or(getSetting("hbase.client.zookeeper.quorum"), getSetting("hbase.zookeeper.quorum"))
	if hosts == "" {
		return ensemble{}, diag.Errorf("no HBase cluster is named").
			WithHint("give --zookeeper HOST:PORT, or set HBASE_CONF_DIR to a directory whose hbase-site.xml has "+
				"hbase.zookeeper.quorum or %s", bootstrapServersKey)
	}
	port := cmp.Or(
		getSetting("hbase.client.zookeeper.property.clientPort"),
		getSetting("hbase.zookeeper.property.clientPort"),
		"2181",
	)
	return newEnsemble(hosts, port, cmp.Or(getSetting("zookeeper.znode.parent"), "hbase"))
}

func newEnsemble(hosts, defaultPort, parent string) (ensemble, error) {
	e := ensemble{parent: path.Join("/", parent)}
	for server := range strings.SplitSeq(hosts, ",") {
		address, ok := parseAddress(server, defaultPort)
		if !ok {
			return ensemble{}, diag.Errorf("invalid ZooKeeper server address %q", server).
				WithHint("write HOST:PORT[,HOST:PORT...][/ZNODE], such as zk1:2181/hbase")
		}
		e.servers = append(e.servers, address)
	}
	return e, nil
}

func (e ensemble) findMaster(ctx context.Context) (string, error) {
	var node pb.Master
	err := e.queryNode(ctx, "master", &node)
	return formatServerAddress(node.Master), err
}

func (e ensemble) findMetaServer(ctx context.Context) (string, error) {
	var node pb.MetaRegionServer
	err := e.queryNode(ctx, "meta-region-server", &node)
	return formatServerAddress(node.Server), err
}

func formatServerAddress(name *pb.ServerName) string {
	return net.JoinHostPort(name.GetHostName(), strconv.Itoa(int(name.GetPort())))
}

// queryNode queries all servers concurrently and uses the first result, so that a dead server adds no delay. Queries
// are rare, so no session is kept.
func (e ensemble) queryNode(ctx context.Context, name string, destination proto.Message) error {
	type queryResult struct {
		data []byte
		err  error
	}
	node := path.Join(e.parent, name)
	results := make(chan queryResult, len(e.servers))
	for _, server := range e.servers {
		go e.readNode(server, node, func(data []byte, err error) { results <- queryResult{data, err} })
	}
	timeout := time.After(zookeeperTimeout)
	failure := fmt.Errorf("no response in %s", zookeeperTimeout)
	for range e.servers {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-timeout:
			return &connectionError{server: "ZooKeeper", cause: failure}
		case result := <-results:
			switch {
			case result.err == nil:
				failure = decodeNode(result.data, destination)
				if failure == nil {
					return nil
				}
				return &connectionError{server: "ZooKeeper", cause: fmt.Errorf("%s: %w", node, failure)}
			case errors.Is(result.err, zk.ErrNoNode):
				return &connectionError{server: "ZooKeeper", cause: fmt.Errorf("it has no %s, so HBase is down, or "+
					"its znode is not %s", node, e.parent)}
			}
			failure = result.err
		}
	}
	return &connectionError{server: "ZooKeeper", cause: failure}
}

// readNode calls reportResult before it closes the ZooKeeper session, because closing is slow.
func (e ensemble) readNode(server, node string, reportResult func([]byte, error)) {
	// The library discards connection errors, so the socket is opened here.
	socket, err := net.DialTimeout("tcp", server, zookeeperTimeout)
	if err != nil {
		reportResult(nil, err)
		return
	}
	defer socket.Close()
	defer time.AfterFunc(zookeeperTimeout, func() { socket.Close() }).Stop()
	stream, err := e.tls.Handshake(context.Background(), socket, server)
	if err != nil {
		reportResult(nil, cmp.Or(e.tls.ClassifyPermanentError(err), err))
		return
	}
	session, _, err := zk.Connect([]string{socket.RemoteAddr().String()}, zookeeperTimeout,
		zk.WithLogger(log.New(io.Discard, "", 0)),
		zk.WithDialer(func(string, string, time.Duration) (net.Conn, error) { return stream, nil }))
	if err != nil {
		reportResult(nil, err)
		return
	}
	defer session.Close()
	data, _, err := session.Get(node)
	reportResult(data, err)
}

// decodeNode reads FF | u32 n | n bytes that name the writer | "PBUF" | a message.
func decodeNode(data []byte, destination proto.Message) error {
	if len(data) >= 5 && data[0] == 0xFF {
		data = data[min(5+int64(binary.BigEndian.Uint32(data[1:])), int64(len(data))):]
	}
	return decodePBUF(data, destination)
}

func decodePBUF(data []byte, destination proto.Message) error {
	message, ok := bytes.CutPrefix(data, []byte("PBUF"))
	if !ok {
		return fmt.Errorf("the value lacks the PBUF prefix: it starts with %.4q", data)
	}
	return proto.Unmarshal(message, destination)
}
