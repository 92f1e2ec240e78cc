package vfs

import (
	"fmt"
	"time"
)

// A Token is a delegation token, with which a server accesses a file system as the user.
type Token struct {
	Identifier, Password []byte
	Kind, Service        string
	// Cancel revokes the token, if this process obtained it from the file system.
	Cancel func() error
	// Renew extends the token's lifetime, and returns its new expiry time. It is nil if another process owns the token.
	Renew func() (time.Time, error)
}

// Format implements fmt.Formatter, and omits the password.
func (t Token) Format(f fmt.State, _ rune) { fmt.Fprintf(f, "%s for %s", t.Kind, t.Service) }

// A TokenFS is a Store that issues delegation tokens.
type TokenFS interface {
	// IssueToken returns a token for the file system of path, or nil if that does not use Kerberos. A server selects
	// the token by its own name for the file system, which is serverSystem, such as hdfs://nn1:8020.
	IssueToken(path, serverSystem string) (*Token, error)
}
