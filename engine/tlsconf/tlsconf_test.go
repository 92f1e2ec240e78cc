package tlsconf

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/youmark/pkcs8"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/hferry/hferry/engine/hadoopconf"
	"github.com/hferry/hferry/lua/diag"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newIdentity returns a self-signed certificate.
func newIdentity(t *testing.T, commonName string, dnsNames ...string) tls.Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	requireNoError(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: commonName}, DNSNames: dnsNames, NotAfter: time.Now().Add(time.Hour),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	requireNoError(t, err)
	leaf, err := x509.ParseCertificate(der)
	requireNoError(t, err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}
}

func writeStore(t *testing.T, data []byte) string {
	path := filepath.Join(t.TempDir(), "store")
	requireNoError(t, os.WriteFile(path, data, 0o600))
	return path
}

func encodeCertificate(identity tls.Certificate) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: identity.Leaf.Raw})
}

// connectToServer reads one byte from a loopback TLS server, using the server name rs1.lab.test.
func connectToServer(t *testing.T, server *tls.Config, settings map[string]string) error {
	client, err := Load(hadoopconf.New(settings), HBaseRPC)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	requireNoError(t, err)
	defer listener.Close()
	go func() {
		if socket, err := listener.Accept(); err == nil {
			defer socket.Close()
			_, _ = tls.Server(socket, server).Write([]byte{1})
			_, _ = io.Copy(io.Discard, socket)
		}
	}()
	socket, err := net.Dial("tcp", listener.Addr().String())
	requireNoError(t, err)
	defer socket.Close()
	stream, err := client.Handshake(t.Context(), socket, "rs1.lab.test:16020")
	if err == nil {
		_, err = stream.Read(make([]byte, 1))
	}
	if err != nil && client.ClassifyPermanentError(err) == nil {
		t.Fatalf("ClassifyPermanentError(%v) returned nil, expected an error", err)
	}
	return client.ClassifyPermanentError(err)
}

func TestHandshake(t *testing.T) {
	validIdentity := newIdentity(t, "server", "rs1.lab.test")
	otherHost := newIdentity(t, "rs1.lab.test", "rs2.lab.test")
	user := newIdentity(t, "user")
	encryptedKey, err := pkcs8.MarshalPrivateKey(user.PrivateKey, []byte("secret"), nil)
	requireNoError(t, err)
	keyBlock := pem.EncodeToMemory(&pem.Block{Type: "ENCRYPTED PRIVATE KEY", Bytes: encryptedKey})
	encryptedPEM := writeStore(t, append(keyBlock, encodeCertificate(user)...))
	combined, err := pkcs12.Modern.Encode(user.PrivateKey, user.Leaf, []*x509.Certificate{validIdentity.Leaf}, "secret")
	requireNoError(t, err)
	combinedPath := writeStore(t, combined)

	const keyStore, trustStore = "hbase.rpc.tls.keystore.location", "hbase.rpc.tls.truststore.location"
	type settings = map[string]string
	for name, test := range map[string]struct {
		server        tls.Certificate
		mutual, tls12 bool
		settings      settings
		expectedError string
	}{
		"one-way":           {server: validIdentity, tls12: true},
		"wildcard":          {server: newIdentity(t, "server", "*.lab.test")},
		"common name":       {server: newIdentity(t, "rs1.lab.test")},
		"other common name": {server: newIdentity(t, "rs2.lab.test"), expectedError: "not rs1.lab.test"},
		"other host":        {server: otherHost, expectedError: "not rs1.lab.test"},
		"verification off":  {server: otherHost, settings: settings{HBaseRPC.VerifyHostname: "false"}},
		"unknown issuer": {server: otherHost, expectedError: "unknown authority",
			settings: settings{HBaseRPC.VerifyHostname: "false", trustStore: combinedPath}},
		"no client certificate": {server: validIdentity, mutual: true, expectedError: keyStore},
		"encrypted PEM":         {server: validIdentity, mutual: true, settings: settings{keyStore: encryptedPEM}},
		"one file for both stores": {server: validIdentity, mutual: true,
			settings: settings{keyStore: combinedPath, trustStore: combinedPath}},
		"wrong password": {server: validIdentity, expectedError: "password incorrect",
			settings: settings{keyStore: combinedPath, "hbase.rpc.tls.keystore.password": "other"}},
		"key store without a key": {server: validIdentity, expectedError: "no private key",
			settings: settings{keyStore: writeStore(t, encodeCertificate(user))}},
		"older protocol": {server: validIdentity, tls12: true, expectedError: "protocol version",
			settings: settings{HBaseRPC.EnabledProtocols: "TLSv1.3"}},
		"TLS 1.2 suite": {server: validIdentity,
			settings: settings{HBaseRPC.CipherSuites: "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384"}},
		"unlisted TLS 1.3 suite": {server: validIdentity, expectedError: "chose the cipher suite",
			settings: settings{HBaseRPC.CipherSuites: "TLS_AES_256_GCM_SHA384"}},
		"revocation": {server: validIdentity, expectedError: "unsupported",
			settings: settings{"hbase.rpc.tls.ocsp": "true"}},
		"invalid value": {server: validIdentity, settings: settings{HBaseRPC.Enabled: "yes"},
			expectedError: "true or false"},
	} {
		t.Run(name, func(t *testing.T) {
			server := &tls.Config{Certificates: []tls.Certificate{test.server}}
			if test.mutual {
				server.ClientAuth = tls.RequireAnyClientCert
			}
			if test.tls12 {
				server.MaxVersion = tls.VersionTLS12
			}
			values := settings{
				HBaseRPC.Enabled:                    "true",
				trustStore:                          writeStore(t, encodeCertificate(test.server)),
				"hbase.rpc.tls.keystore.password":   "secret",
				"hbase.rpc.tls.truststore.password": "secret",
			}
			maps.Copy(values, test.settings)
			err := connectToServer(t, server, values)
			if (err == nil) != (test.expectedError == "") ||
				err != nil && !strings.Contains(diag.Render(err), test.expectedError) {
				t.Errorf("TLS connection returned error %v, expected %q", err, test.expectedError)
			}
		})
	}
}
