// Package hbase is a client for HBase 1.2 and later: region lookup, scans, gets, batched writes, bulk-load calls and
// table administration, with simple, Kerberos or token authentication and optional TLS.
//
// A Client is safe for concurrent use. An unreachable cluster, a missing or disabled table and a missing grant are
// errors within seconds. After the first response, calls to a moved region or a failed server are retried for
// Config.RetryTimeout. Bulk-load calls are never retried, because they are not idempotent.
//
// The protocol types and filters are gohbase's. Its connection lacks Kerberos and its scanner can skip rows, so this
// package implements both.
package hbase

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/tsuna/gohbase/pb"
	"google.golang.org/protobuf/proto"

	"github.com/hferry/hferry/engine/credentials"
	"github.com/hferry/hferry/engine/hadoopconf"
	"github.com/hferry/hferry/engine/hbase/hbasepb"
	"github.com/hferry/hferry/engine/kerberos"
	"github.com/hferry/hferry/engine/tlsconf"
	"github.com/hferry/hferry/lua/diag"
)

const (
	defaultRetryTimeout   = 5 * time.Minute
	defaultTimeout        = time.Minute
	initialConnectTimeout = 4 * time.Second // the retry timeout before the cluster's first response
)

// Config holds the address of a cluster and the connection settings.
type Config struct {
	Site      hadoopconf.Config
	ZooKeeper string          // HOST:PORT[,HOST:PORT...][/ZNODE]; if empty, it comes from Site
	Login     *kerberos.Login // nil for simple or token authentication
	// Tokens replaces Login if it is not empty. It may include tokens of other clusters.
	Tokens []credentials.Token

	RetryTimeout time.Duration // the timeout for retries of transient errors; default 5 minutes
	Timeout      time.Duration // the timeout of each call other than a bulk load; a minute by default
	// OnRetry, if set, is called periodically with the last error while a call is being retried.
	OnRetry func(cause error)
	// Dial, if set, opens the connections to masters and region servers.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// RowLimiter, if set, caps the rate of scans and of Mutate.
	RowLimiter *RowLimiter

	tls   *tlsconf.Client    // from Site; nil for plain text
	token *credentials.Token // the element of Tokens that is in use
}

// A Client holds the connections to one cluster.
type Client struct {
	config      Config
	registry    registry
	version, id string

	master, meta             cachedValue[string]
	clockOffset              cachedValue[time.Duration] // the cluster's time minus the local time
	conns                    cachedValueMap[endpoint, *conn]
	regions                  cachedValueMap[TableName, []Region]
	hasRegionServerResponded atomic.Bool
	lastNotification         atomic.Int64
	lastSuccess              atomic.Int64 // Unix nanoseconds of the last successful table call
	batchLimits              sync.Map     // TableName to *batchLimit, for Mutate
	getLimits                sync.Map     // TableName to *batchLimit, for GetRows
	firstDescribedTable      atomic.Pointer[TableName]

	mu        sync.Mutex
	openConns map[*conn]struct{}
	closed    bool
}

// An endpoint is one service of one server. HBase requires one connection per endpoint.
type endpoint struct {
	address, service string
}

const (
	masterService = "MasterService"
	clientService = "ClientService"
)

var errClosed = errors.New("the HBase client is closed")

// Connect locates the cluster and checks that its master responds.
func Connect(ctx context.Context, config Config) (*Client, error) {
	if len(config.Tokens) > 0 {
		return connectWithTokens(ctx, config)
	}
	return connectCluster(ctx, config)
}

func connectCluster(ctx context.Context, config Config) (*Client, error) {
	var err error
	config.tls, err = tlsconf.Load(config.Site, tlsconf.HBaseRPC)
	if err != nil {
		return nil, err
	}
	config.RetryTimeout = cmp.Or(config.RetryTimeout, defaultRetryTimeout)
	config.Timeout = cmp.Or(config.Timeout, defaultTimeout)
	if config.Dial == nil {
		config.Dial = (&net.Dialer{}).DialContext
	}
	registry, err := newRegistry(config)
	if err != nil {
		return nil, err
	}
	c := &Client{config: config, registry: registry, openConns: map[*conn]struct{}{}}
	if err := c.fetchClusterStatus(ctx); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Client) fetchClusterStatus(ctx context.Context) error {
	if _, err := c.getMasterAddress(ctx); err != nil {
		return c.wrapUnreachableError(err)
	}
	request := newStatusRequest(
		hbasepb.GetClusterStatusRequest_HBASE_VERSION,
		hbasepb.GetClusterStatusRequest_CLUSTER_ID,
	)
	var status pb.GetClusterStatusResponse
	err := c.retryWithTimeout(ctx, initialConnectTimeout, func() error {
		return c.callMasterOnce(ctx, call{
			method: "GetClusterStatus", request: request, response: &status, timeout: 2 * initialConnectTimeout,
		})
	})
	if err != nil {
		return c.wrapUnreachableError(err)
	}
	c.version = status.GetClusterStatus().GetHbaseVersion().GetVersion()
	c.id = status.GetClusterStatus().GetClusterId().GetClusterId()
	return nil
}

func (c *Client) wrapUnreachableError(err error) error {
	connection, ok := errors.AsType[*connectionError](err)
	if !ok {
		return err
	}
	hint := "check that the cluster is up, that this machine can reach it, and that --zookeeper or HBASE_CONF_DIR " +
		"names it"
	disconnected := connection.sent || errors.Is(connection, io.EOF) || errors.Is(connection, syscall.ECONNRESET)
	if disconnected && c.config.tls == nil {
		hint += "; if it requires TLS, set " + tlsconf.HBaseRPC.Enabled
	}
	return diag.Errorf("can't reach HBase through %s: %w", c.registry.describe(), connection).
		WithHint("%s", hint)
}

// newStatusRequest selects parts of the cluster status. HBase 1 ignores options and sends all parts.
func newStatusRequest(options ...hbasepb.GetClusterStatusRequest_Option) proto.Message {
	return &hbasepb.GetClusterStatusRequest{Options: options}
}

// Version returns the master's version of HBase, such as "2.6.1".
func (c *Client) Version() string { return c.version }

// Site returns Config.Site.
func (c *Client) Site() hadoopconf.Config { return c.config.Site }

// ID returns the cluster id, which is independent of the address used to connect.
func (c *Client) ID() string { return c.id }

// Close closes all connections, which cancels the calls in progress.
func (c *Client) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	for conn := range c.openConns {
		conn.closeWithError(errClosed)
	}
	clear(c.openConns)
	return nil
}

// callServer sends call to target once, and returns the cell block of the reply.
func (c *Client) callServer(ctx context.Context, target endpoint, call call) (cells []byte, err error) {
	connection, err := c.conns.getEntry(target).
		get(ctx, (*conn).isOpen, func() (*conn, error) { return c.connect(ctx, target) })
	if err != nil {
		return nil, err
	}
	call.timeout = cmp.Or(call.timeout, c.config.Timeout)
	cells, err = connection.call(ctx, call)
	if err == nil && target.service == clientService {
		c.hasRegionServerResponded.Store(true)
	}
	return cells, err
}

func (c *Client) connect(ctx context.Context, target endpoint) (*conn, error) {
	connection, err := dial(ctx, &c.config, target)
	var dnsErr *net.DNSError
	if errors.As(err, &dnsErr) && dnsErr.IsNotFound && !c.hasRegionServerResponded.Load() {
		return nil, diag.Errorf("HBase names the server %s, but this machine can't resolve that name", target.address).
			WithHint("add it to DNS or /etc/hosts, or run on a machine of the cluster")
	}
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		connection.closeWithError(errClosed)
		return nil, errClosed
	}
	for openConn := range c.openConns {
		if !openConn.isOpen() {
			delete(c.openConns, openConn)
		}
	}
	c.openConns[connection] = struct{}{}
	return connection, nil
}

func (c *Client) getMasterAddress(ctx context.Context) (string, error) {
	return c.master.get(ctx, nil, func() (string, error) { return c.registry.findMaster(ctx) })
}

func (c *Client) callMasterOnce(ctx context.Context, call call) error {
	address, err := c.getMasterAddress(ctx)
	if err != nil {
		return err
	}
	if _, err = c.callServer(ctx, endpoint{address, masterService}, call); IsTransient(err) {
		c.master.invalidate()
	}
	return err
}

// callMaster calls an idempotent method of the master, and retries transient errors.
func (c *Client) callMaster(ctx context.Context, method string, request, response proto.Message) error {
	return c.retryCall(ctx, func() error {
		return c.callMasterOnce(ctx, call{method: method, request: request, response: response})
	})
}
