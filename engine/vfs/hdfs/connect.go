package hdfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/colinmarc/hdfs/v2"
	hdfsconf "github.com/colinmarc/hdfs/v2/hadoopconf"

	"github.com/hferry/hferry/engine/credentials"
	"github.com/hferry/hferry/engine/hadoopconf"
	"github.com/hferry/hferry/engine/internal/retry"
	"github.com/hferry/hferry/engine/kerberos"
	"github.com/hferry/hferry/lua/diag"
)

const (
	dialTimeout = 4 * time.Second
	callTimeout = time.Minute
	// retryTimeout bounds the retries for a NameNode that has responded before, as during a failover.
	retryTimeout = 2 * time.Minute
	// A connection serializes its RPCs, so another connection is opened after every callsPerConnection calls.
	maxConnections     = 8
	callsPerConnection = 100
)

// A nameService is one NameNode or name service. Its paths are absolute, and its errors omit them.
type nameService struct {
	ctx       context.Context // see vfs.Environment
	authority string
	site      hadoopconf.Config
	login     func() (*kerberos.Login, error)
	tokens    credentials.Source // nil if there is none
	umask     fs.FileMode
	placer    *blockPlacer

	getTempDirectory func() string

	mu            sync.Mutex
	callCount     int
	clients       [maxConnections]*hdfs.Client
	openedClients []*hdfs.Client // includes failed clients, which open files may still use
	user          string
	token         *hdfs.Token // the delegation token with which the clients log in, if they have no Kerberos ticket
}

func (h *nameService) usesKerberos() bool {
	return h.site.Is("hadoop.security.authentication", "kerberos")
}

// listNameNodes returns the RPC addresses of h.authority.
func (h *nameService) listNameNodes() []string {
	var addresses []string
	for _, id := range h.site.GetList("dfs.ha.namenodes." + h.authority) {
		addresses = append(addresses, h.site.GetList("dfs.namenode.rpc-address."+h.authority+"."+id)...)
	}
	addresses = append(addresses, h.site.GetList("dfs.namenode.rpc-address."+h.authority)...)
	if len(addresses) > 0 {
		return addresses
	}
	if _, _, err := net.SplitHostPort(h.authority); err != nil {
		return []string{h.authority + ":8020"}
	}
	return []string{h.authority}
}

func (h *nameService) buildClientOptions() (hdfs.ClientOptions, error) {
	conf := hdfsconf.HadoopConf{}
	for _, key := range h.site.Keys() {
		conf[key] = h.site.Get(key)
	}
	conf["dfs.data.transfer.protection"] = strings.Join(h.site.GetList("dfs.data.transfer.protection"), ",")
	options := hdfs.ClientOptionsFromConf(conf)
	options.Addresses = h.listNameNodes()
	options.NamenodeReadTimeout = callTimeout
	options.NamenodeWriteTimeout = callTimeout
	// options.DatanodeRecovery stays off: the library never reports the new pipeline to the NameNode.
	h.configureSimpleDial(&options)
	if err := h.configureDataNodeDial(&options); err != nil {
		return options, err
	}
	login, err := h.login()
	if err != nil {
		err = h.configureTokenLogin(&options, err)
		return options, err
	}
	options.User = login.User()
	if h.usesKerberos() {
		err = h.configureKerberosDial(&options, login)
	}
	return options, err
}

// getClient returns a connection. A failure of the first connection is not retried, so a wrong address fails fast.
func (h *nameService) getClient() (*hdfs.Client, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.callCount++
	slot := &h.clients[h.callCount%min(maxConnections, 1+h.callCount/callsPerConnection)]
	if *slot != nil {
		return *slot, nil
	}
	options, err := h.buildClientOptions()
	if err != nil {
		return nil, retry.Permanent(err)
	}
	client, err := connectClient(options)
	if err != nil {
		isFinal := isProtectionFailure(err) || len(h.openedClients) == 0 && !isNameNodeBusy(err)
		err = h.wrapConnectionError(err)
		if isFinal {
			err = retry.Permanent(err)
		}
		return nil, err
	}
	if h.user == "" {
		h.user = cmp.Or(options.User, client.User())
	}
	*slot = client
	h.openedClients = append(h.openedClients, client)
	return client, nil
}

// connectClient also makes one call, because a server that is not a NameNode may accept the connection and never
// respond.
func connectClient(options hdfs.ClientOptions) (*hdfs.Client, error) {
	dial := options.NamenodeDialFunc
	var hasResponded atomic.Bool
	options.NamenodeDialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err == nil {
			time.AfterFunc(2*dialTimeout, func() {
				if !hasResponded.Load() {
					conn.Close()
				}
			})
		}
		return conn, err
	}
	client, err := hdfs.NewClient(options)
	if err != nil {
		return nil, err
	}
	if _, err := client.ServerDefaults(); err != nil {
		client.Close()
		return nil, err
	}
	hasResponded.Store(true)
	return client, nil
}

var errUnreachable = errors.New("cannot reach HDFS")

func (h *nameService) wrapConnectionError(err error) error {
	if protectionErr, ok := errors.AsType[*protectionError](err); ok {
		return protectionErr
	}
	var remote hdfs.Error
	if errors.As(err, &remote) && strings.Contains(remote.Message(), "SIMPLE authentication is not enabled") {
		return diag.Errorf("this HDFS requires Kerberos").
			WithHint("set HADOOP_CONF_DIR to the cluster's settings, then run kinit or give --keytab and --principal")
	}
	return diag.Errorf("%w at %s: %w", errUnreachable, strings.Join(h.listNameNodes(), " or "), h.translateError(err)).
		WithHint("check that the NameNode is running and that this is its RPC port; a name service needs " +
			"HADOOP_CONF_DIR")
}

func (h *nameService) discardClient(client *hdfs.Client) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if i := slices.Index(h.clients[:], client); i >= 0 {
		h.clients[i] = nil
	}
}

// callNameNode runs call, and retries it on a new connection while no NameNode responds.
func callNameNode[T any](h *nameService, call func(*hdfs.Client) (T, error)) (T, error) {
	ctx, release := retry.WithGracePeriod(h.ctx, gracePeriod)
	defer release()
	var result T
	err := retry.Failover.Run(ctx, retryTimeout, func() error {
		client, err := h.getClient()
		if err != nil {
			return err
		}
		if result, err = call(client); err == nil {
			return nil
		}
		if !isConnectionLost(err) {
			return retry.Permanent(h.translateError(err))
		}
		h.discardClient(client)
		return h.wrapConnectionError(err)
	})
	if err != nil && ctx.Err() != nil {
		return result, context.Cause(h.ctx)
	}
	return result, err
}

func (h *nameService) runCall(call func(*hdfs.Client) error) error {
	_, err := callNameNode(h, func(c *hdfs.Client) (struct{}, error) { return struct{}{}, call(c) })
	return err
}

// isConnectionLost reports whether a call may succeed if it is repeated, as after a failover.
func isConnectionLost(err error) bool {
	return isTransportFailure(err) || hasException(err, "RetriableException", "StandbyException")
}

func isTransportFailure(err error) bool {
	var remote hdfs.Error
	if errors.As(err, &remote) || isProtectionFailure(err) {
		return false
	}
	message := err.Error() // hdfs/v2 has no sentinel errors for connection failures
	return errors.As(err, new(*net.OpError)) || strings.HasSuffix(message, "EOF") ||
		strings.Contains(message, "no available namenodes") || strings.Contains(message, "no namenode addresses")
}

// A remoteError is a server's exception: its class, without the package, and the first line of its message.
type remoteError struct{ class, reason string }

func (e *remoteError) Error() string { return e.class + ": " + e.reason }

// findRemoteError returns the exception within err, or nil.
func findRemoteError(err error) *remoteError {
	var remote hdfs.Error
	if errors.As(err, &remote) {
		reason, _, _ := strings.Cut(remote.Message(), "\n")
		return &remoteError{remote.Exception()[strings.LastIndexByte(remote.Exception(), '.')+1:], reason}
	}
	translated, _ := errors.AsType[*remoteError](err)
	return translated
}

func hasException(err error, classes ...string) bool {
	remote := findRemoteError(err)
	return remote != nil && slices.Contains(classes, remote.class)
}

// translateError removes the path from err, and adds the server's exception message, which the library omits.
func (h *nameService) translateError(err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	remote := findRemoteError(err)
	switch {
	case errors.Is(err, errUnreachable):
		return err
	case remote != nil && remote.class == "ParentNotDirectoryException":
		return syscall.ENOTDIR
	case remote != nil:
		return remote
	case strings.Contains(err.Error(), "negotiating data protection"):
		setting := transferProtectionKey + "=" + h.site.Get(transferProtectionKey)
		if h.site.Is("dfs.encrypt.data.transfer", "true") {
			setting = "dfs.encrypt.data.transfer=true"
		}
		return &protectionError{"a DataNode", "less protection", setting}
	case errors.Is(err, hdfs.ErrErasureCoded):
		return diag.Wrap(err).
			WithHint("use a replicated directory, which `hdfs ec -setPolicy -replicate -path DIR` makes; `hadoop " +
				"distcp` copies files there")
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%w for the HDFS user %q", fs.ErrPermission, h.user)
	}
	return err
}

func (h *nameService) close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, client := range h.openedClients {
		client.Close()
	}
}
