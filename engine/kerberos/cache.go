package kerberos

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/hferry/hferry/lua/diag"
)

// A ticketCache holds only the ticket-granting ticket (TGT) of a cache file.
type ticketCache struct{ credentials.CCache }

func (c *ticketCache) getTGT() *credentials.Credential { return c.Credentials[0] }

func (c *ticketCache) getPrincipal() string {
	return c.DefaultPrincipal.PrincipalName.PrincipalNameString() + "@" + c.DefaultPrincipal.Realm
}

// getRenewalTime returns the midpoint of the TGT's lifetime.
func (c *ticketCache) getRenewalTime() time.Time {
	start := c.getTGT().StartTime
	if start.Before(c.getTGT().AuthTime) {
		start = c.getTGT().AuthTime
	}
	return start.Add(c.getTGT().EndTime.Sub(start) / 2)
}

// isNewerThan reports whether c has a TGT of the same principal that expires after that of other.
func (c *ticketCache) isNewerThan(other *ticketCache) bool {
	return c.getPrincipal() == other.getPrincipal() && c.getTGT().EndTime.After(other.getTGT().EndTime)
}

// matchesPrincipal reports whether principal is empty, or names the cache's principal with or without its realm.
func (c *ticketCache) matchesPrincipal(principal string) bool {
	return principal == "" || c.getPrincipal() == principal || strings.HasPrefix(c.getPrincipal(), principal+"@")
}

// newCacheSource returns a source that renews the TGT in memory, and reloads the file if kinit has replaced it.
func newCacheSource(principal string, conf *config.Config) sessionSource {
	var current *ticketCache
	return func() (session, error) {
		name := cmp.Or(os.Getenv("KRB5CCNAME"), fmt.Sprintf("/tmp/krb5cc_%d", os.Getuid()))
		wrapError := func(err error) (session, error) {
			const format = "the cluster uses Kerberos, and the ticket cache %s is unusable: %w"
			return session{}, diag.Errorf(format, name, err).
				WithHint("run `kinit` (with KRB5CCNAME=FILE:/some/path if the default cache is not a file), or " +
					"give --keytab and --principal")
		}
		loadedCache, err := readCache(name)
		switch {
		case current == nil && err != nil:
			return wrapError(err)
		case current == nil && !loadedCache.matchesPrincipal(principal):
			return wrapError(
				fmt.Errorf("the cached principal is %s, expected %s", loadedCache.getPrincipal(), principal),
			)
		case current == nil, err == nil && loadedCache.isNewerThan(current):
			current = loadedCache
		}
		if end := current.getTGT().EndTime; time.Now().After(end) {
			return wrapError(
				fmt.Errorf("the ticket of %s expired at %s", current.getPrincipal(), end.Format(time.DateTime)),
			)
		}
		if time.Now().After(current.getRenewalTime()) && current.getTGT().RenewTill.After(current.getTGT().EndTime) {
			_ = current.renewTGT(conf) // the current TGT is still valid, and the next call retries
		}
		kerberosClient, err := client.NewFromCCache(&current.CCache, conf, client.DisablePAFXFAST(true))
		if err != nil {
			return wrapError(errCorrupt)
		}
		return session{kerberosClient, current.getRenewalTime(), current.getTGT().EndTime}, nil
	}
}

func readCache(name string) (*ticketCache, error) {
	if kind, _, ok := strings.Cut(name, ":"); ok && kind != "FILE" && !strings.Contains(kind, "/") {
		return nil, fmt.Errorf("unsupported cache type %s, expected FILE", kind)
	}
	loadedCache, err := readSecret(strings.TrimPrefix(name, "FILE:"), func(data []byte) (*ticketCache, error) {
		loadedCache := new(ticketCache)
		return loadedCache, loadedCache.Unmarshal(data)
	})
	if err != nil {
		return nil, err
	}
	tgsName := types.NewPrincipalName(nametype.KRB_NT_SRV_INST, "krbtgt/"+loadedCache.DefaultPrincipal.Realm)
	tgt, ok := loadedCache.GetEntry(tgsName)
	if !ok {
		return nil, errors.New("the cache has no ticket-granting ticket")
	}
	loadedCache.Credentials = []*credentials.Credential{tgt}
	return loadedCache, nil
}

// renewTGT requests a renewed TGT from the KDC. It does not modify the cache file.
func (c *ticketCache) renewTGT(conf *config.Config) error {
	kerberosClient, err := client.NewFromCCache(&c.CCache, conf, client.DisablePAFXFAST(true))
	if err != nil {
		return err
	}
	var currentTicket messages.Ticket
	if err := currentTicket.Unmarshal(c.getTGT().Ticket); err != nil {
		return err
	}
	_, reply, err := kerberosClient.TGSREQGenerateAndExchange(
		currentTicket.SName,
		currentTicket.Realm,
		currentTicket,
		c.getTGT().Key,
		true,
	)
	if err != nil {
		return err
	}
	encoded, err := reply.Ticket.Marshal()
	if err != nil {
		return err
	}
	tgt := c.getTGT()
	tgt.Ticket = encoded
	tgt.Key = reply.DecryptedEncPart.Key
	tgt.StartTime = time.Now()
	tgt.EndTime = reply.DecryptedEncPart.EndTime
	tgt.RenewTill = reply.DecryptedEncPart.RenewTill
	return nil
}
