// Package tlsconf builds TLS clients from the keys of hbase-site.xml and the JKS, PKCS12 or PEM stores that they name.
//
// A setting that requires an unsupported protection causes an error, and is never ignored.
package tlsconf

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/hferry/hferry/engine/hadoopconf"
	"github.com/hferry/hferry/lua/diag"
)

// Keys names the site file's settings for one protocol.
type Keys struct {
	Enabled        string
	VerifyHostname string
	// KeyStore and TrustStore are prefixes of ".location", ".password" and ".passwordPath".
	KeyStore, TrustStore       string
	Protocol, EnabledProtocols string
	CipherSuites               string
	ReverseDNS                 string
	Revocation                 []string
}

const (
	rpcPrefix       = "hbase.rpc.tls."
	zookeeperPrefix = "hbase.zookeeper.property.ssl."
)

// HBaseRPC has the keys of HBase's X509Util.
var HBaseRPC = Keys{
	Enabled:          "hbase.client.netty.tls.enabled",
	VerifyHostname:   "hbase.client.netty.tls.verify.server.hostname",
	KeyStore:         rpcPrefix + "keystore",
	TrustStore:       rpcPrefix + "truststore",
	Protocol:         rpcPrefix + "protocol",
	EnabledProtocols: rpcPrefix + "enabledProtocols",
	CipherSuites:     rpcPrefix + "ciphersuites",
	ReverseDNS:       rpcPrefix + "host-verification.reverse-dns.enabled",
	Revocation:       []string{rpcPrefix + "clr", rpcPrefix + "ocsp"}, // "clr" is HBase's spelling
}

// ZooKeeper has the keys that HBase passes on to its ZooKeeper client.
var ZooKeeper = Keys{
	Enabled:          "hbase.zookeeper.property.client.secure",
	VerifyHostname:   zookeeperPrefix + "hostnameVerification",
	KeyStore:         zookeeperPrefix + "keyStore",
	TrustStore:       zookeeperPrefix + "trustStore",
	Protocol:         zookeeperPrefix + "protocol",
	EnabledProtocols: zookeeperPrefix + "enabledProtocols",
	CipherSuites:     zookeeperPrefix + "ciphersuites",
	ReverseDNS:       zookeeperPrefix + "allowReverseDnsLookup",
	Revocation:       []string{zookeeperPrefix + "crl", zookeeperPrefix + "ocsp"},
}

// A Client performs TLS handshakes. It is safe for concurrent use. A nil Client means no TLS.
type Client struct {
	keys           Keys
	config         *tls.Config
	verifyHostname bool
	reverseDNS     bool
}

// Load returns the Client that site configures under keys, or nil if TLS is not enabled.
func Load(site hadoopconf.Config, keys Keys) (*Client, error) {
	if site.Get(keys.Enabled) == "" || site.Is(keys.Enabled, "false") {
		return nil, nil
	}
	if !site.Is(keys.Enabled, "true") {
		return nil, diag.Errorf("%s has the invalid value %q", keys.Enabled, site.Get(keys.Enabled)).
			WithHint("use true or false")
	}
	for _, key := range keys.Revocation {
		if site.Is(key, "true") {
			return nil, diag.Errorf("%s=true: certificate revocation checks are unsupported", key).
				WithHint("if your policy permits it, use a copy of hbase-site.xml without this setting")
		}
	}
	config := &tls.Config{InsecureSkipVerify: true} // verifyServer replaces the default verification
	if err := setProtocols(config, site, keys); err != nil {
		return nil, err
	}
	trustStore, err := loadStore(site, keys.TrustStore, false)
	if err != nil {
		return nil, err
	}
	if trustStore != nil { // otherwise the system's roots apply
		config.RootCAs = x509.NewCertPool()
		for _, certificate := range trustStore.certificates {
			config.RootCAs.AddCert(certificate)
		}
	}
	keyStore, err := loadStore(site, keys.KeyStore, true)
	if err != nil {
		return nil, err
	}
	if keyStore != nil {
		config.Certificates = keyStore.identities
	}
	return &Client{
		keys:           keys,
		config:         config,
		verifyHostname: !site.Is(keys.VerifyHostname, "false"),
		reverseDNS:     !site.Is(keys.ReverseDNS, "false"),
	}, nil
}

// loadStore reads the store whose settings start with prefix. It returns nil if no location is set.
func loadStore(site hadoopconf.Config, prefix string, withKeys bool) (*store, error) {
	path := site.Get(prefix + ".location")
	if path == "" {
		return nil, nil
	}
	password := site.Get(prefix + ".password")
	if passwordPath := site.Get(prefix + ".passwordPath"); passwordPath != "" {
		contents, err := os.ReadFile(passwordPath)
		if err != nil {
			return nil, fmt.Errorf("%s.passwordPath: %w", prefix, err)
		}
		password = strings.TrimRight(string(contents), "\r\n")
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, diag.Errorf("%s.location: %w", prefix, err).
			WithHint("make the file readable at this path, also on the nodes that run YARN tasks")
	}
	parsed, err := parseStore(data, password, withKeys)
	if err != nil {
		return nil, diag.Errorf("%s.location=%s: %w", prefix, path, err).
			WithHint("name a JKS, PKCS12 or PEM file, and set %s.password in hbase-site.xml; credential providers "+
				"are not read", prefix)
	}
	return parsed, nil
}

// setProtocols sets the minimum version and the cipher suites. Versions before TLS 1.2 are never used.
func setProtocols(config *tls.Config, site hadoopconf.Config, keys Keys) error {
	config.MinVersion = tls.VersionTLS12
	protocols := cmp.Or(site.Get(keys.EnabledProtocols), site.Get(keys.Protocol))
	if strings.Contains(protocols, "TLSv1.3") && !strings.Contains(protocols, "TLSv1.2") {
		config.MinVersion = tls.VersionTLS13
	}
	names := site.GetList(keys.CipherSuites)
	if len(names) == 0 {
		return nil
	}
	var versions []uint16
	for _, suite := range tls.CipherSuites() {
		if slices.Contains(names, suite.Name) {
			config.CipherSuites = append(config.CipherSuites, suite.ID)
			versions = append(versions, slices.Max(suite.SupportedVersions))
		}
	}
	if len(versions) == 0 || slices.Max(versions) < config.MinVersion {
		return diag.Errorf("%s has no supported cipher suite for %s or later",
			keys.CipherSuites, tls.VersionName(config.MinVersion)).
			WithHint("add one that the servers accept, such as TLS_AES_256_GCM_SHA384")
	}
	config.MinVersion = max(config.MinVersion, slices.Min(versions))
	config.MaxVersion = slices.Max(versions)
	return nil
}

// Handshake secures socket, which is connected to address (HOST:PORT). A nil Client returns socket unchanged.
// The caller closes socket after an error.
func (c *Client) Handshake(ctx context.Context, socket net.Conn, address string) (net.Conn, error) {
	if c == nil {
		return socket, nil
	}
	config := c.config.Clone()
	config.ServerName, _, _ = net.SplitHostPort(address)
	config.VerifyConnection = func(state tls.ConnectionState) error {
		return c.verifyServer(ctx, state, config.ServerName, socket.RemoteAddr())
	}
	conn := tls.Client(socket, config)
	if err := conn.HandshakeContext(ctx); err != nil {
		return nil, err
	}
	return conn, nil
}
