package kerberos

import (
	"cmp"
	"fmt"
	"net"
	"strings"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/hferry/hferry/lua/diag"
)

// GetServiceTicket is GetTicketFor with the current client, which it returns for building the AP-REQ.
func (l *Login) GetServiceTicket(principal, host string) (*client.Client, messages.Ticket, types.EncryptionKey, error) {
	kerberosClient, err := l.GetClient()
	if err != nil {
		return nil, messages.Ticket{}, types.EncryptionKey{}, err
	}
	ticket, key, err := l.GetTicketFor(kerberosClient, principal, host)
	return kerberosClient, ticket, key, err
}

// GetTicketFor returns a service ticket, and caches it in krb. principal has the form of a site file, such as
// hbase/_HOST@REALM. _HOST is replaced by host without its port, or else by the canonical name of host.
func (l *Login) GetTicketFor(
	kerberosClient *client.Client,
	principal, host string,
) (messages.Ticket, types.EncryptionKey, error) {
	l.serviceMu.Lock() // concurrent requests would replace each other's cached ticket and session key
	defer l.serviceMu.Unlock()
	_, realm, _ := strings.Cut(principal, "@")
	name := FormatServiceName(principal, host)
	ticket, key, err := requestTicket(kerberosClient, name, realm)
	if err == nil {
		return ticket, key, nil
	}
	if strings.Contains(principal, "/_HOST") {
		if canonical := FormatServiceName(principal, l.resolveHost(stripPort(host))); canonical != name {
			if ticket, key, err := requestTicket(kerberosClient, canonical, realm); err == nil {
				return ticket, key, nil
			}
		}
	}
	return ticket, key, diag.Errorf("no Kerberos ticket for the service %s: %w", name, err).
		WithHint("check the server's principal in the site files, and that %s is its name in DNS", stripPort(host))
}

// requestTicket queries the KDC of realm, which defaults to [domain_realm] and then default_realm, as in Java.
// The fallback is gokrb5's own lookup: [domain_realm], or else the user's KDC, which may return a referral.
func requestTicket(kerberosClient *client.Client, name, realm string) (messages.Ticket, types.EncryptionKey, error) {
	if ticket, key, ok := kerberosClient.GetCachedTicket(name); ok {
		return ticket, key, nil
	}
	mappedRealm := kerberosClient.Config.ResolveRealm(name[strings.LastIndexByte(name, '/')+1:])
	realm = cmp.Or(realm, mappedRealm, kerberosClient.Config.LibDefaults.DefaultRealm)
	if realm == "" || realm == cmp.Or(mappedRealm, kerberosClient.Credentials.Realm()) {
		return kerberosClient.GetServiceTicket(name)
	}
	grantingTicket, grantingKey, realmError := kerberosClient.GetServiceTicket("krbtgt/" + realm)
	if realmError == nil {
		var reply messages.TGSRep
		service := types.NewPrincipalName(nametype.KRB_NT_PRINCIPAL, name)
		_, reply, realmError = kerberosClient.TGSREQGenerateAndExchange(
			service,
			realm,
			grantingTicket,
			grantingKey,
			false,
		)
		if realmError == nil {
			return reply.Ticket, reply.DecryptedEncPart.Key, nil
		}
	}
	ticket, key, err := kerberosClient.GetServiceTicket(name)
	if err != nil {
		err = fmt.Errorf("in the realm %s: %w", realm, realmError)
	}
	return ticket, key, err
}

// FormatServiceName returns principal in gokrb5's form: without a realm, and with _HOST replaced by host, which may
// include a port.
func FormatServiceName(principal, host string) string {
	name, _, _ := strings.Cut(principal, "@")
	service, found := strings.CutSuffix(name, "/_HOST")
	if !found {
		return name
	}
	host = stripPort(host)
	if net.ParseIP(host) != nil {
		host = resolveCanonicalName(host)
	}
	return service + "/" + strings.ToLower(host)
}

func stripPort(address string) string {
	if host, _, err := net.SplitHostPort(address); err == nil {
		return host
	}
	return address
}

// resolveCanonicalName returns the name of host's address, as Java's getCanonicalHostName does, or else host.
func resolveCanonicalName(host string) string {
	addresses, _ := net.LookupHost(host)
	for _, address := range addresses {
		if names, _ := net.LookupAddr(address); len(names) > 0 {
			return strings.TrimSuffix(names[0], ".")
		}
	}
	return host
}
