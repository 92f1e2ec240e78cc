package hdfs

import (
	"fmt"

	"github.com/colinmarc/hdfs/v2"

	"github.com/hferry/hferry/engine/hadoopconf"
	"github.com/hferry/hferry/engine/kerberos"
)

// CheckTokenSupport returns an error if site requires a protection level at which hdfs/v2 cannot log in with a token.
func CheckTokenSupport(site hadoopconf.Config) error {
	required, err := getMinProtection(site, rpcProtectionKey)
	if err == nil && required > authentication && site.Is("hadoop.security.authentication", "kerberos") {
		return fmt.Errorf("HDFS delegation tokens are unsupported under %s=%s",
			rpcProtectionKey, protectionNames[required])
	}
	return err
}

// configureTokenLogin makes options log in with this file system's token from h.tokens, since the Kerberos login failed
// with loginErr. The caller holds h.mu.
func (h *nameService) configureTokenLogin(options *hdfs.ClientOptions, loginErr error) error {
	if h.tokens == nil || !kerberos.IsNoTicket(loginErr) {
		return loginErr
	}
	if !h.usesKerberos() { // only HBase needs a login
		options.User = kerberos.GetSimpleUser()
		return nil
	}
	if h.token == nil {
		if err := h.loadLoginToken(); err != nil {
			return fmt.Errorf("%w\n  and %w", err, loginErr)
		}
	}
	options.Token = h.token
	return nil
}

func (h *nameService) loadLoginToken() error {
	if err := CheckTokenSupport(h.site); err != nil {
		return err
	}
	service := h.formatTokenService("")
	token, err := h.tokens.GetHDFSToken(hdfsScheme+h.authority+"/", service)
	if err != nil {
		return err
	}
	h.token = &hdfs.Token{Identifier: token.Identifier, Password: token.Password, Kind: token.Kind, Service: service}
	return nil
}

func (h *nameService) getLoginToken() *hdfs.Token {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.token
}
