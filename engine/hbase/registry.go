package hbase

import (
	"cmp"
	"context"
	"errors"
	"net"
	"strconv"
	"strings"

	"github.com/tsuna/gohbase/pb"
	"google.golang.org/protobuf/proto"

	"github.com/hferry/hferry/engine/hbase/hbasepb"
	"github.com/hferry/hferry/engine/tlsconf"
	"github.com/hferry/hferry/lua/diag"
)

const (
	registryService     = "ClientMetaService"
	bootstrapServersKey = "hbase.client.bootstrap.servers"
)

// A registry returns the addresses of the active master and of the server that has hbase:meta.
type registry interface {
	findMaster(ctx context.Context) (string, error)
	findMetaServer(ctx context.Context) (string, error)
	// describe names the registry and its addresses for a message.
	describe() string
}

// newRegistry returns ZooKeeper if config.ZooKeeper is set, and otherwise the registry that config.Site selects.
func newRegistry(config Config) (registry, error) {
	site := config.Site
	implementation := site.Get("hbase.client.registry.impl")
	bootstrapServers := site.Get(bootstrapServersKey)
	masters := site.Get("hbase.masters")
	hasQuorum := cmp.Or(site.Get("hbase.client.zookeeper.quorum"), site.Get("hbase.zookeeper.quorum")) != ""
	var addresses string
	switch {
	case config.ZooKeeper != "", strings.HasSuffix(implementation, ".ZKConnectionRegistry"):
	case strings.HasSuffix(implementation, ".MasterRegistry"):
		addresses = cmp.Or(masters, site.Get("hbase.master.hostname"))
	case strings.HasSuffix(implementation, ".RpcConnectionRegistry"):
		addresses = cmp.Or(bootstrapServers, masters, site.Get("hbase.master.hostname"))
	case hasQuorum:
		addresses = bootstrapServers
	default:
		addresses = cmp.Or(bootstrapServers, masters)
	}
	if addresses != "" {
		return newRPCRegistry(config, addresses)
	}
	zookeeper, err := findEnsemble(config)
	if err != nil {
		return nil, err
	}
	zookeeper.tls, err = tlsconf.Load(site, tlsconf.ZooKeeper)
	return zookeeper, err
}

// An rpcRegistry queries HBase's own servers, as RpcConnectionRegistry and MasterRegistry do.
type rpcRegistry struct {
	config  Config
	servers []string
}

func newRPCRegistry(config Config, addresses string) (registry, error) {
	const defaultMasterPort = 16000
	defaultPort := strconv.FormatInt(parseFirstPositive(defaultMasterPort, config.Site.Get("hbase.master.port")), 10)
	r := &rpcRegistry{config: config}
	for text := range strings.SplitSeq(addresses, ",") {
		address, ok := parseAddress(text, defaultPort)
		if !ok {
			return nil, diag.Errorf("invalid HBase server address %q", text).
				WithHint("write HOST:PORT[,HOST:PORT...] in %s or hbase.masters", bootstrapServersKey)
		}
		r.servers = append(r.servers, address)
	}
	return r, nil
}

// parseAddress returns HOST:PORT for text, which is HOST or HOST:PORT, and reports whether text is valid.
func parseAddress(text, defaultPort string) (string, bool) {
	text = strings.TrimSpace(text)
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host, port = strings.Trim(text, "[]"), defaultPort
	}
	portNumber, err := strconv.ParseUint(port, 10, 16)
	validHost := host != "" && !strings.ContainsAny(host, "[] \t") &&
		(!strings.Contains(host, ":") || net.ParseIP(host) != nil)
	return net.JoinHostPort(host, port), err == nil && portNumber != 0 && validHost
}

func (r *rpcRegistry) describe() string {
	return "the bootstrap servers " + strings.Join(r.servers, ",")
}

func (r *rpcRegistry) findMaster(ctx context.Context) (string, error) {
	return r.queryAll(ctx, "active master", func(ctx context.Context, server string) (*pb.ServerName, error) {
		var response hbasepb.GetActiveMasterResponse
		err := r.callServer(ctx, server, "GetActiveMaster", &response)
		return response.ServerName, err
	})
}

func (r *rpcRegistry) findMetaServer(ctx context.Context) (string, error) {
	return r.queryAll(ctx, "location of hbase:meta", func(ctx context.Context, server string) (*pb.ServerName, error) {
		var response hbasepb.GetMetaRegionLocationsResponse
		err := r.callServer(ctx, server, "GetMetaRegionLocations", &response)
		for _, location := range response.MetaLocations {
			if location.RegionInfo.GetReplicaId() == 0 {
				return location.ServerName, err
			}
		}
		return nil, err
	})
}

// queryAll runs query on all servers concurrently and returns the first result, so that a dead server adds no delay.
func (r *rpcRegistry) queryAll(
	ctx context.Context, subject string, query func(context.Context, string) (*pb.ServerName, error),
) (string, error) {
	type result struct {
		name *pb.ServerName
		err  error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := make(chan result, len(r.servers))
	for _, server := range r.servers {
		go func() {
			name, err := query(ctx, server)
			if err == nil && name == nil {
				err = &connectionError{server: server, cause: errors.New("the registry response has no " + subject)}
			}
			results <- result{name, err}
		}()
	}
	var failure error
	for range r.servers {
		queryResult := <-results
		if queryResult.err == nil {
			return formatServerAddress(queryResult.name), nil
		}
		if failure == nil || IsTransient(failure) { // prefer a permanent error, whose hint is more specific
			failure = queryResult.err
		}
	}
	return "", failure
}

// callServer calls a method of the registry service. The server may be a region server or a master, so under Kerberos
// both principals are tried.
func (r *rpcRegistry) callServer(ctx context.Context, server, method string, response proto.Message) error {
	const regionServerKey, masterKey = "hbase.regionserver.kerberos.principal", "hbase.master.kerberos.principal"
	config := r.config
	err := callOnce(ctx, &config, server, method, response)
	masterPrincipal := config.Site.Get(masterKey)
	if err == nil || IsTransient(err) || masterPrincipal == "" || masterPrincipal == config.Site.Get(regionServerKey) {
		return err
	}
	config.Site = config.Site.With(map[string]string{regionServerKey: masterPrincipal})
	return callOnce(ctx, &config, server, method, response)
}

// callOnce opens an uncached connection for one RPC, because registry queries are infrequent.
func callOnce(ctx context.Context, config *Config, server, method string, response proto.Message) error {
	connection, err := dial(ctx, config, endpoint{server, registryService})
	if err != nil {
		return err
	}
	defer connection.closeWithError(errClosed)
	query := call{method: method, request: &pb.EmptyMsg{}, response: response, timeout: connectTimeout}
	_, err = connection.call(ctx, query)
	return err
}
