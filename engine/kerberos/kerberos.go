// Package kerberos logs in to a secured cluster, with a keytab or the ticket cache, and renews the login.
//
// A nil *Login represents a cluster without Kerberos. No error or String result contains a key or a ticket.
package kerberos

import (
	"cmp"
	"errors"
	"os"
	"os/user"
	"strings"
	"sync"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/config"

	"github.com/hferry/hferry/lua/diag"
)

// Options selects the credentials. If Keytab is empty, they are read from the ticket cache that KRB5CCNAME names.
type Options struct {
	Keytab    string
	Principal string // optional if the keytab has only one principal
}

// A Login is a user's Kerberos identity. It is safe for concurrent use.
type Login struct {
	principal string
	source    sessionSource
	stop      chan struct{}

	mu      sync.Mutex
	current session

	serviceMu   sync.Mutex
	resolveHost func(host string) (canonicalName string)
}

// A session is a client with a ticket-granting ticket.
type session struct {
	client                  *client.Client
	refreshTime, expiryTime time.Time
}

// A sessionSource returns a session with the newest available ticket.
type sessionSource func() (session, error)

// New logs in, with the realms of the files that KRB5_CONFIG lists, or /etc/krb5.conf.
func New(options Options) (*Login, error) {
	login, err := logIn(options)
	if err != nil && options.Keytab == "" {
		return nil, NoTicketError{Cause: err}
	}
	return login, err
}

// A NoTicketError is New's error when no keytab was given and the ticket cache can't be used.
type NoTicketError struct{ Cause error }

func (e NoTicketError) Error() string { return e.Cause.Error() }
func (e NoTicketError) Unwrap() error { return e.Cause }

// IsNoTicket reports whether err wraps a NoTicketError.
func IsNoTicket(err error) bool { return errors.As(err, new(NoTicketError)) }

func logIn(options Options) (*Login, error) {
	conf, err := loadConfig()
	if err != nil {
		return nil, err
	}
	login := &Login{stop: make(chan struct{}), resolveHost: resolveCanonicalName}
	if options.Keytab != "" {
		login.source = newKeytabSource(options, conf)
	} else {
		login.source = newCacheSource(options.Principal, conf)
	}
	if login.current, err = login.source(); err != nil {
		return nil, err
	}
	credentials := login.current.client.Credentials
	login.principal = credentials.CName().PrincipalNameString() + "@" + credentials.Realm()
	go login.renewTickets()
	return login, nil
}

func getConfigPath() string { return cmp.Or(os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf") }

func loadConfig() (*config.Config, error) {
	path := getConfigPath()
	text, err := readConfig(path)
	if err == nil {
		var conf *config.Config
		if conf, err = parseConfig(text); err == nil || errors.As(err, &config.UnsupportedDirective{}) {
			return conf, nil
		}
	}
	return nil, diag.Errorf("%s: cannot read the Kerberos configuration: %w", path, err).
		WithHint("set KRB5_CONFIG to the cluster's krb5.conf")
}

// renewTickets renews in the background, because a ticket can be renewed only before it expires.
func (l *Login) renewTickets() {
	ticker := time.NewTicker(30 * time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			_, _ = l.GetClient() // the next caller that needs a ticket gets the error
		case <-l.stop:
			return
		}
	}
}

// GetClient returns a client whose ticket is valid. Call it for each new connection, because renewal replaces it.
func (l *Login) GetClient() (*client.Client, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now := time.Now(); now.After(l.current.refreshTime) {
		renewed, err := l.source()
		if err == nil {
			l.current = renewed
		} else if now.After(l.current.expiryTime) {
			return nil, err
		}
	}
	return l.current.client, nil
}

// Principal returns the user's full name, such as etl/host@EXAMPLE.COM.
func (l *Login) Principal() string { return l.principal }

// String returns the principal, so that printing a Login shows no secret.
func (l *Login) String() string { return l.principal }

// User returns the user's name on the cluster: the principal's first component, or GetSimpleUser for a nil Login.
func (l *Login) User() string {
	if l == nil {
		return GetSimpleUser()
	}
	return GetShortName(l.principal)
}

// GetSimpleUser returns the user's name under simple authentication: HADOOP_USER_NAME, or else the Unix user.
func GetSimpleUser() string {
	if name := os.Getenv("HADOOP_USER_NAME"); name != "" {
		return name
	}
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return cmp.Or(os.Getenv("USER"), "hferry")
}

// GetShortName returns the first component of principal.
func GetShortName(principal string) string {
	return principal[:strings.IndexAny(principal+"@", "/@")]
}

// Close stops the renewal.
func (l *Login) Close() {
	if l != nil {
		close(l.stop)
	}
}
