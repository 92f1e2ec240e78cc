package cluster

import (
	"errors"
	"fmt"
	"os"

	"github.com/hferry/hferry/engine/credentials"
	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/kerberos"
	"github.com/hferry/hferry/lua/diag"
)

var errTokensOnly = kerberos.NoTicketError{Cause: errors.New("this process has no Kerberos ticket")}

// Login returns the Kerberos login, or nil if the site does not enable Kerberos.
func (c *Cluster) Login() (*kerberos.Login, error) {
	conf, err := c.Site()
	if err != nil {
		return nil, err
	}
	if !conf.Is("hadoop.security.authentication", "kerberos") && !conf.Is("hbase.security.authentication", "kerberos") {
		if c.options.Keytab != "" || c.options.Principal != "" {
			return nil, diag.Errorf("--keytab or --principal is given, but no site file turns Kerberos on").
				WithHint("set HBASE_CONF_DIR and HADOOP_CONF_DIR to the cluster's settings, which also name its " +
					"servers' principals")
		}
		return nil, nil
	}
	if c.options.Tokens != nil {
		return nil, errTokensOnly
	}
	c.loginMu.Lock()
	defer c.loginMu.Unlock()
	if c.login == nil {
		c.login, err = kerberos.New(kerberos.Options{Keytab: c.options.Keytab, Principal: c.options.Principal})
	}
	return c.login, err
}

// UsesTokens reports whether the site enables Kerberos, and tokens replace a missing ticket.
func (c *Cluster) UsesTokens() bool {
	_, err := c.Login()
	return c.tokens != nil && kerberos.IsNoTicket(err)
}

// GetUser returns the user's name on HDFS. For a token login, that is the owner of the token file's first HDFS token.
func (c *Cluster) GetUser() (string, error) {
	if !c.UsesTokens() {
		login, err := c.Login()
		return login.User(), err
	}
	stored, err := credentials.FileSource(os.Getenv(credentials.FileVariable)).Load()
	if tokens := stored.ListTokens(credentials.HDFSKind); len(tokens) > 0 {
		return kerberos.GetShortName(tokens[0].ParseOwner()), nil
	}
	return kerberos.GetSimpleUser(), err
}

// configureHBaseLogin sets the credentials that config.Site requires: a Kerberos login, or else tokens.
func (c *Cluster) configureHBaseLogin(config *hbase.Config) error {
	login, loginErr := c.Login()
	usesTokens := c.UsesTokens()
	switch {
	case loginErr != nil && !usesTokens:
		return loginErr
	case !config.Site.Is("hbase.security.authentication", "kerberos"):
		return nil
	case !usesTokens:
		config.Login = login
		return nil
	}
	tokens, err := c.tokens.ListHBaseTokens(config.ZooKeeper)
	if err != nil {
		return fmt.Errorf("%w\n  and %w", err, loginErr)
	}
	config.Tokens = tokens
	return nil
}
