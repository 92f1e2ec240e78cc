package hdfs

import (
	"context"
	"net"
	"strconv"
	"strings"

	"github.com/colinmarc/hdfs/v2"

	"github.com/hferry/hferry/engine/kerberos"
)

// configureSimpleDial makes options connect to the NameNodes without Kerberos.
func (h *nameService) configureSimpleDial(options *hdfs.ClientOptions) {
	options.NamenodeDialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := h.dialServer(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &nameNodeConn{Conn: conn, placer: h.placer}, nil
	}
}

// configureKerberosDial makes options connect to the NameNodes as login. hdfs/v2 derives a NameNode's principal from
// its address and ignores the realm, so it is given the host name registered in the KDC, and finds the ticket cached.
func (h *nameService) configureKerberosDial(options *hdfs.ClientOptions, login *kerberos.Login) error {
	minProtection, err := getMinProtection(h.site, rpcProtectionKey)
	if err != nil {
		return err
	}
	if options.KerberosClient, err = login.GetClient(); err != nil {
		return err
	}
	client := options.KerberosClient
	principal := h.site.Get("dfs.namenode.kerberos.principal")
	configuredAddresses := map[string]string{} // keyed by the address passed to hdfs/v2
	for index, address := range options.Addresses {
		ticket, _, err := login.GetTicketFor(client, principal, address)
		if err == nil && strings.Contains(principal, "/_HOST") {
			_, port, _ := net.SplitHostPort(address)
			canonicalAddress := net.JoinHostPort(ticket.SName.NameString[len(ticket.SName.NameString)-1], port)
			if configuredAddresses[canonicalAddress] == "" {
				options.Addresses[index] = canonicalAddress
			}
		}
		configuredAddresses[options.Addresses[index]] = address
	}
	options.NamenodeDialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		_, sessionKey, err := login.GetTicketFor(client, principal, address)
		if err != nil {
			return nil, err
		}
		conn, err := h.dialServer(ctx, network, configuredAddresses[address])
		if err != nil {
			return nil, err
		}
		layer := &saslLayer{server: configuredAddresses[address], required: minProtection, sessionKey: sessionKey}
		return &nameNodeConn{Conn: conn, placer: h.placer, sasl: layer}, nil
	}
	return nil
}

// configureDataNodeDial rejects a DataNode on a privileged port, which skips SASL, if the site requires signed or
// encrypted transfers. The library enforces the level in all other cases.
func (h *nameService) configureDataNodeDial(options *hdfs.ClientOptions) error {
	minProtection, err := getMinProtection(h.site, transferProtectionKey)
	rejectsPrivileged := minProtection > authentication && options.SkipSaslForPrivilegedDatanodePorts
	options.DatanodeDialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		_, portText, _ := net.SplitHostPort(address)
		port, err := strconv.Atoi(portText)
		if err == nil && port < 1024 && rejectsPrivileged {
			setting := transferProtectionKey + "=" + protectionNames[minProtection]
			return nil, &protectionError{"the DataNode " + address, "no SASL on its privileged port", setting}
		}
		return h.dialServer(ctx, network, address)
	}
	return err
}
