package hbase

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/flags"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/spnego"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/hferry/hferry/engine/hadoopconf"
	"github.com/hferry/hferry/lua/diag"
)

// The bits of SASL's security layers (RFC 4752), by their names in hbase.rpc.protection.
const (
	authentication = 1 << iota
	integrity
	privacy
)

var protectionLevels = map[string]byte{"authentication": authentication, "integrity": integrity, "privacy": privacy}

const maxSASLToken = 1 << 20

// authenticateWithKerberos runs SASL's GSSAPI exchange, and returns the connection's layer.
func authenticateWithKerberos(
	config *Config,
	target endpoint,
	writer io.Writer,
	reader io.Reader,
) (*securityLayer, error) {
	setting := "hbase.regionserver.kerberos.principal"
	if target.service == masterService {
		setting = "hbase.master.kerberos.principal"
	}
	principal := config.Site.Get(setting)
	if principal == "" {
		return nil, diag.Errorf("%s: the server's Kerberos principal is not configured", target.address).
			WithHint("set %s in hbase-site.xml", setting)
	}
	host, _, _ := net.SplitHostPort(target.address)
	kerberosClient, ticket, key, err := config.Login.GetServiceTicket(principal, host)
	if err != nil {
		return nil, err
	}
	token, err := spnego.NewKRB5TokenAPREQ(kerberosClient, ticket, key,
		[]int{gssapi.ContextFlagMutual, gssapi.ContextFlagSequence, gssapi.ContextFlagInteg, gssapi.ContextFlagConf},
		[]int{flags.APOptionMutualRequired})
	if err != nil {
		return nil, err
	}
	request, err := token.Marshal()
	if err != nil {
		return nil, err
	}
	if err := token.APReq.DecryptAuthenticator(key); err != nil {
		return nil, err
	}

	exchange := saslExchange{server: target.address, writer: writer, reader: reader, newRejection: newKerberosRejection}
	response, err := exchange.exchangeToken(append([]byte(kerberosPreamble), prefixLength(request)...))
	if err != nil {
		return nil, err
	}
	wrapper, err := verifyAPReply(response, key, token.APReq.Authenticator)
	if err != nil {
		return nil, &handshakeError{
			fmt.Sprintf("mutual authentication of %s as %s failed: %v", target.address, principal, err),
		}
	}
	wrapper.server = target.address
	if response, err = exchange.exchangeToken(prefixLength(nil)); err != nil {
		return nil, err
	}
	offeredLevels, err := wrapper.unwrap(response)
	if err != nil || len(offeredLevels) != 4 {
		return nil, &connectionError{server: target.address, cause: cmp.Or(err, errMalformedReply)}
	}
	selectedLevel, err := chooseProtection(config.Site, target.address, offeredLevels[0])
	if err != nil {
		return nil, err
	}
	layer := &securityLayer{server: target.address, protection: selectedLevel, wrapper: wrapper}
	// The server sends no response on success.
	if err := layer.write(writer, []byte{selectedLevel, 0xFF, 0xFF, 0xFF}); err != nil {
		return nil, &connectionError{server: target.address, cause: err}
	}
	wrapper.protection = selectedLevel
	return layer, nil
}

// chooseProtection returns the level to use with a server that offers the given levels. Its error is permanent.
func chooseProtection(site hadoopconf.Config, server string, offered byte) (byte, error) {
	level, err := matchProtection(site.GetList("hbase.rpc.protection"), offered)
	if err != nil {
		return 0, &diag.Error{Location: server, Cause: &handshakeError{err.Error()}, Hints: diag.ListHints(err)}
	}
	return level, nil
}

// matchProtection returns the first configured level that is offered, or else an offered level stronger than the
// weakest configured one.
func matchProtection(configured []string, offered byte) (byte, error) {
	var levels []byte
	for _, name := range configured {
		level, ok := protectionLevels[strings.ToLower(name)]
		if !ok {
			return 0, diag.Errorf("hbase.rpc.protection has the unknown value %q", name).
				WithHint("use authentication, integrity or privacy")
		}
		levels = append(levels, level)
	}
	if len(levels) == 0 {
		levels = []byte{authentication}
	}
	for level := slices.Min(levels); level <= privacy; level <<= 1 {
		levels = append(levels, level)
	}
	for _, level := range levels {
		if offered&level != 0 {
			return level, nil
		}
	}
	return 0, diag.Errorf("the server offers less protection than hbase.rpc.protection=%s",
		strings.Join(configured, ",")).
		WithHint("use the cluster's own hbase-site.xml, and check that this is the intended cluster")
}

type saslExchange struct {
	server string
	writer io.Writer
	reader io.Reader
	// newRejection returns the error for an exception from the server.
	newRejection func(*RemoteError) error
}

// exchangeToken sends request, and reads either u32 0 | length | token, or an exception.
func (e saslExchange) exchangeToken(request []byte) ([]byte, error) {
	const useSimpleAuthentication = 1<<32 - 88
	var header struct{ Status, Length uint32 }
	_, err := e.writer.Write(request)
	if err == nil {
		err = binary.Read(e.reader, binary.BigEndian, &header)
	}
	switch {
	case err != nil:
		return nil, &connectionError{server: e.server, cause: err}
	case header.Status == 0 && header.Length == useSimpleAuthentication:
		return nil, diag.Wrap(&handshakeError{e.server + " does not use Kerberos, but the site files require it"}).
			WithHint("check that this is the intended cluster, and set HBASE_CONF_DIR to its own settings")
	case header.Length > maxSASLToken:
		return nil, &connectionError{server: e.server, cause: errMalformedReply}
	}
	token := make([]byte, header.Length)
	if _, err := io.ReadFull(e.reader, token); err != nil {
		return nil, &connectionError{server: e.server, cause: err}
	}
	if header.Status != 0 {
		return nil, e.newRejection(readSASLException(e.server, string(token), e.reader))
	}
	return token, nil
}

// readSASLException reads the message that follows an exception's class.
func readSASLException(server, class string, reader io.Reader) *RemoteError {
	message, _ := readLengthPrefixed(reader, maxSASLToken)
	return newRemoteError(server, class, string(message))
}

func newKerberosRejection(e *RemoteError) error {
	message := fmt.Sprintf("%s refused the Kerberos login: %s: %s", e.Server, e.Class, e.Message)
	return diag.Wrap(&handshakeError{message}).
		WithHint("check the principals in hbase-site.xml, and that the local clock is synchronized")
}

// verifyAPReply checks that the server decrypted the authenticator in sent, which authenticates the server.
func verifyAPReply(response []byte, key types.EncryptionKey, sent types.Authenticator) (*gssWrapper, error) {
	var token spnego.KRB5Token
	if err := token.Unmarshal(response); err != nil {
		return nil, err
	}
	if !token.IsAPRep() || len(token.APRep.EncPart.Cipher) < minSealedSize {
		return nil, errors.New("the response is not an AP-REP")
	}
	plaintext, err := crypto.DecryptEncPart(token.APRep.EncPart, key, keyusage.AP_REP_ENCPART)
	if err != nil {
		return nil, err
	}
	var replyPart messages.EncAPRepPart
	if err := replyPart.Unmarshal(plaintext); err != nil {
		return nil, err
	}
	if replyPart.CTime.Unix() != sent.CTime.Unix() || replyPart.Cusec != sent.Cusec {
		return nil, errors.New("the AP-REP does not match the request's authenticator")
	}
	return newGSSWrapper(key, replyPart, uint64(sent.SeqNumber))
}
