package hdfs

import (
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/hferry/hferry/engine/vfs"
)

// IssueToken implements vfs.TokenFS.
func (f *FS) IssueToken(url, serverSystem string) (*vfs.Token, error) {
	fsys, _, err := f.routeURL(url)
	service, ok := fsys.(*nameService)
	if err != nil || !ok || !service.usesKerberos() {
		return nil, err
	}
	token, err := callNameNode(service, func(c *hdfs.Client) (*hdfs.Token, error) {
		if loginToken := service.getLoginToken(); loginToken != nil { // issuing a token requires a Kerberos login
			return loginToken, nil
		}
		login, err := service.login()
		if err != nil {
			return nil, err
		}
		return c.GetDelegationToken(login.Principal()) // the NameNode maps the renewer with auth_to_local
	})
	if err != nil {
		return nil, fmt.Errorf("can't get a delegation token from hdfs://%s: %w", service.authority, err)
	}
	issued := &vfs.Token{
		Identifier: token.Identifier, Password: token.Password, Kind: token.Kind,
		Service: service.formatTokenService(strings.TrimPrefix(serverSystem, hdfsScheme)),
		Cancel:  func() error { return nil },
	}
	if token == service.getLoginToken() { // it belongs to the process that wrote the token file
		return issued, nil
	}
	issued.Cancel = func() error {
		return service.runCall(func(c *hdfs.Client) error { return c.CancelDelegationToken(token) })
	}
	issued.Renew = func() (time.Time, error) {
		return callNameNode(service, func(c *hdfs.Client) (time.Time, error) { return c.RenewDelegationToken(token) })
	}
	return issued, nil
}

// formatTokenService formats authority as Hadoop's SecurityUtil.buildTokenService and HAUtilClient do.
func (h *nameService) formatTokenService(authority string) string {
	if authority == "" {
		authority = h.authority
	}
	authority = normalizeAuthority(h.site, authority)
	if h.site.Get("dfs.ha.namenodes."+authority) != "" {
		return "ha-hdfs:" + authority
	}
	host, port, err := net.SplitHostPort(authority)
	if err != nil {
		host = authority
		port = "8020"
	}
	if !h.site.Is("hadoop.security.token.service.use_ip", "false") {
		if address, err := net.ResolveIPAddr("ip4", host); err == nil {
			host = address.String()
		}
	}
	return strings.ToLower(host) + ":" + port
}
