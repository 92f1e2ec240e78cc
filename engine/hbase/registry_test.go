package hbase

import (
	"crypto/tls"
	"encoding/pem"
	"io"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hferry/hferry/engine/hadoopconf"
	"github.com/hferry/hferry/engine/testsupport/testcluster"
)

func TestNewRegistry(t *testing.T) {
	const (
		quorum    = "hbase.zookeeper.quorum=zk "
		bootstrap = "hbase.client.bootstrap.servers=a:1,b:2 "
		masters   = "hbase.masters=m,n:3 "
		class     = "hbase.client.registry.impl=org.apache.hadoop.hbase.client."
	)
	for settings, expected := range map[string]string{
		bootstrap:          "the bootstrap servers a:1,b:2",
		quorum + bootstrap: "the bootstrap servers a:1,b:2",
		masters:            "the bootstrap servers m:16000,n:3",
		quorum + masters:   "ZooKeeper at zk:2181/hbase",
		quorum + bootstrap + class + "ZKConnectionRegistry": "ZooKeeper at zk:2181/hbase",
		quorum + masters + class + "RpcConnectionRegistry":  "the bootstrap servers m:16000,n:3",
		bootstrap + masters + class + "MasterRegistry":      "the bootstrap servers m:16000,n:3",
	} {
		values := map[string]string{}
		for setting := range strings.FieldsSeq(settings) {
			key, value, _ := strings.Cut(setting, "=")
			values[key] = value
		}
		actual, err := newRegistry(Config{Site: hadoopconf.New(values)})
		if err != nil || actual.describe() != expected {
			t.Errorf("%s: newRegistry returned %v, error %v; expected %s", settings, actual, err, expected)
		}
	}
	_, err := newRegistry(Config{Site: hadoopconf.New(map[string]string{bootstrapServersKey: "a:port"})})
	requireError(t, err, nil, `invalid HBase server address "a:port"`)
}

func TestRPCRegistryWithAnUnresponsiveServer(t *testing.T) {
	testCluster := testcluster.Start(t, testcluster.Options{})
	testCluster.Run(t, "create", "registry", "f", "--splits=m")
	unresponsiveListener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer unresponsiveListener.Close()
	// The bootstrap server may be the master or a region server.
	for server := range strings.SplitSeq(strings.TrimSpace(testCluster.Run(t, "servers")), ",") {
		site := hadoopconf.New(
			map[string]string{bootstrapServersKey: unresponsiveListener.Addr().String() + "," + server},
		)
		regions, err := connectClient(
			t,
			testCluster,
			Config{Site: site},
		).ListRegions(t.Context(), mustParseTableName(t, "registry"))
		if err != nil || len(regions) != 2 {
			t.Errorf(
				"bootstrap server %s: ListRegions returned %d regions, error %v; expected 2",
				server,
				len(regions),
				err,
			)
		}
	}
}

func TestZooKeeperOverTLS(t *testing.T) {
	testCluster := testcluster.Start(t, testcluster.Options{})
	issuer := httptest.NewTLSServer(nil) // only for its certificate, which is valid for 127.0.0.1
	issuer.Close()
	tlsListener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: issuer.TLS.Certificates})
	if err != nil {
		t.Fatal(err)
	}
	defer tlsListener.Close()
	go forwardConnections(tlsListener, testCluster.ZooKeeper())
	trustStore := filepath.Join(t.TempDir(), "truststore.pem")
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issuer.Certificate().Raw})
	if err := os.WriteFile(trustStore, certificate, 0o600); err != nil {
		t.Fatal(err)
	}

	config := Config{ZooKeeper: tlsListener.Addr().String()}
	config.Site = hadoopconf.New(map[string]string{"hbase.zookeeper.property.client.secure": "true"})
	_, err = Connect(t.Context(), config)
	requireError(t, err, nil, "TLS: x509")
	config.Site = config.Site.With(map[string]string{"hbase.zookeeper.property.ssl.trustStore.location": trustStore})
	if connectClient(t, testCluster, config).Version() == "" {
		t.Error("Version() is empty, expected the master's HBase version")
	}
}

// forwardConnections relays each connection of listener to address, until listener is closed.
func forwardConnections(listener net.Listener, address string) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		server, err := net.Dial("tcp", address)
		if err != nil {
			client.Close()
			continue
		}
		for _, pair := range [][2]net.Conn{{client, server}, {server, client}} {
			go func() {
				defer pair[0].Close()
				_, _ = io.Copy(pair[0], pair[1]) // an error ends the connection
			}()
		}
	}
}
