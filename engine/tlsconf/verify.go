package tlsconf

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/hferry/hferry/lua/diag"
)

// A verificationError indicates that a server's certificate or cipher suite is not acceptable.
type verificationError struct {
	cause error
	hint  string
}

func (e *verificationError) Error() string { return e.cause.Error() }

// ListHints implements diag.Hinter.
func (e *verificationError) ListHints() []string {
	return []string{e.hint}
}

func (c *Client) verifyServer(ctx context.Context, state tls.ConnectionState, host string, peer net.Addr) error {
	// crypto/tls does not apply Config.CipherSuites to TLS 1.3.
	if suites := c.config.CipherSuites; suites != nil && !slices.Contains(suites, state.CipherSuite) {
		cause := fmt.Errorf("the server chose the cipher suite %s", tls.CipherSuiteName(state.CipherSuite))
		return &verificationError{cause, "add it to " + c.keys.CipherSuites + ", or disable it on the server"}
	}
	leaf := state.PeerCertificates[0]
	options := x509.VerifyOptions{Roots: c.config.RootCAs, Intermediates: x509.NewCertPool()}
	for _, certificate := range state.PeerCertificates[1:] {
		options.Intermediates.AddCert(certificate)
	}
	if _, err := leaf.Verify(options); err != nil {
		return &verificationError{err, "check that the certificate is valid, and that the store in " +
			c.keys.TrustStore + ".location has its issuer"}
	}
	if !c.verifyHostname {
		return nil
	}
	if err := c.matchHost(ctx, leaf, host, peer); err != nil {
		return &verificationError{err, "issue the server a certificate with the subject alternative name " + host}
	}
	return nil
}

// matchHost accepts what HBase's client does: a certificate for host or for peer's IP address, by its subject
// alternative names, or by its common name if it has none. If host is an IP address, its DNS name is accepted too.
func (c *Client) matchHost(ctx context.Context, leaf *x509.Certificate, host string, peer net.Addr) error {
	if len(leaf.DNSNames)+len(leaf.IPAddresses)+len(leaf.EmailAddresses)+len(leaf.URIs) == 0 {
		leaf = &x509.Certificate{DNSNames: []string{leaf.Subject.CommonName}}
		if ip := net.ParseIP(leaf.DNSNames[0]); ip != nil {
			leaf.IPAddresses = []net.IP{ip}
		}
	}
	mismatch := leaf.VerifyHostname(host)
	if mismatch == nil {
		return nil
	}
	if tcp, ok := peer.(*net.TCPAddr); ok && leaf.VerifyHostname(tcp.IP.String()) == nil {
		return nil
	}
	if !c.reverseDNS || net.ParseIP(host) == nil {
		return mismatch
	}
	names, _ := net.DefaultResolver.LookupAddr(ctx, host) // a failed reverse lookup counts as a mismatch
	for _, name := range names {
		if leaf.VerifyHostname(name) != nil {
			continue
		}
		// The owner of an address controls its PTR record, so the name must resolve back to host.
		if addresses, _ := net.DefaultResolver.LookupHost(ctx, name); slices.Contains(addresses, host) {
			return nil
		}
	}
	return mismatch
}

// ClassifyPermanentError returns an error with a hint if err, from a handshake or a read, is a TLS failure that a retry
// cannot resolve. Otherwise it returns nil. In TLS 1.3, the first read reports a rejected client certificate.
func (c *Client) ClassifyPermanentError(err error) error {
	if c == nil {
		return nil
	}
	if failure, ok := errors.AsType[*verificationError](err); ok {
		return fmt.Errorf("TLS: %w", failure)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return diag.Errorf("%s is true, but the server does not use TLS", c.keys.Enabled).
			WithHint("check that HBASE_CONF_DIR has this cluster's settings")
	}
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" {
		return diag.Errorf("the server rejected the TLS connection: %w", alert.Err).
			WithHint("set %s.location to a certificate that the server trusts, and check %s and %s",
				c.keys.KeyStore, c.keys.EnabledProtocols, c.keys.CipherSuites)
	}
	return nil
}
