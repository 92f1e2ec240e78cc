// Package digestmd5 is the client of SASL's DIGEST-MD5 mechanism (RFC 2831), with which HBase authenticates tokens.
//
// The caller passes the server's challenge to ParseChallenge, sends the result of Respond, and passes the server's
// reply to Verify. The protocol mandates MD5. Of its ciphers, DES, two-key 3DES and RC4, only 128-bit RC4 is supported.
// No error message contains the password or a key.
package digestmd5

import (
	"crypto/md5"
	"crypto/rand"
	"crypto/rc4"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A QOP is a quality of protection.
type QOP string

// The qualities of protection, weakest first.
const (
	Authentication QOP = "auth"
	Integrity      QOP = "auth-int"
	Privacy        QOP = "auth-conf"
)

// A Challenge is the server's first message.
type Challenge struct {
	// QOPs lists the offered levels. It includes Privacy only if the server offers RC4.
	QOPs         []QOP
	realm, nonce string
}

var (
	directivePattern = regexp.MustCompile(`([\w-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^,\s]*))`)
	escapePattern    = regexp.MustCompile(`\\(.)`)
	quoteEscaper     = strings.NewReplacer(`\`, `\\`, `"`, `\"`)
)

func parseDirectives(message []byte) map[string]string {
	directives := map[string]string{}
	for _, match := range directivePattern.FindAllStringSubmatch(string(message), -1) {
		directives[strings.ToLower(match[1])] = escapePattern.ReplaceAllString(match[2], "$1") + match[3]
	}
	return directives
}

func splitList(list string) []string { return strings.Fields(strings.ReplaceAll(list, ",", " ")) }

// ParseChallenge decodes the server's first message.
func ParseChallenge(message []byte) (Challenge, error) {
	directives := parseDirectives(message)
	if directives["nonce"] == "" || directives["algorithm"] != "md5-sess" {
		return Challenge{}, fmt.Errorf("invalid DIGEST-MD5 challenge: expected a nonce and algorithm=md5-sess, "+
			"got a nonce of %d bytes and algorithm=%.40q", len(directives["nonce"]), directives["algorithm"])
	}
	challenge := Challenge{realm: directives["realm"], nonce: directives["nonce"]}
	if directives["qop"] == "" {
		challenge.QOPs = []QOP{Authentication}
	}
	for _, name := range splitList(directives["qop"]) {
		if QOP(name) != Privacy || slices.Contains(splitList(directives["cipher"]), "rc4") {
			challenge.QOPs = append(challenge.QOPs, QOP(name))
		}
	}
	return challenge, nil
}

// Options holds the client's parameters of one exchange.
type Options struct {
	Username, Password string
	URI                string // SERVICE/HOST
	QOP                QOP

	clientNonce string // random if empty
}

// An Exchange is an authentication that awaits the server's proof.
type Exchange struct {
	qop           QOP
	sessionKey    []byte // H(A1)
	expectedProof string
}

const nonceCount = "00000001"

func computeMD5(parts ...string) []byte {
	sum := md5.Sum([]byte(strings.Join(parts, ":")))
	return sum[:]
}

// Respond returns the client's response to c.
func (c Challenge) Respond(options Options) ([]byte, *Exchange) {
	if options.clientNonce == "" {
		options.clientNonce = rand.Text()
	}
	secret := computeMD5(options.Username, c.realm, options.Password)
	sessionKey := computeMD5(string(secret), c.nonce, options.clientNonce)
	computeProof := func(method string) string {
		request := []string{method, options.URI} // A2
		if options.QOP != Authentication {
			request = append(request, strings.Repeat("0", 32))
		}
		return hex.EncodeToString(computeMD5(hex.EncodeToString(sessionKey), c.nonce, nonceCount, options.clientNonce,
			string(options.QOP), hex.EncodeToString(computeMD5(request...))))
	}
	quote := quoteEscaper.Replace
	response := fmt.Appendf(nil,
		`charset=utf-8,username="%s",realm="%s",nonce="%s",nc=%s,cnonce="%s",digest-uri="%s",response=%s,qop=%s`,
		quote(options.Username), quote(c.realm), quote(c.nonce), nonceCount, options.clientNonce, quote(options.URI),
		computeProof("AUTHENTICATE"), options.QOP)
	if options.QOP == Privacy {
		response = append(response, `,cipher="rc4"`...)
	}
	return response, &Exchange{qop: options.QOP, sessionKey: sessionKey, expectedProof: computeProof("")}
}

// Verify checks that the server's reply proves knowledge of the password. It returns the Layer for the rest of the
// connection, which is nil for Authentication.
func (e *Exchange) Verify(reply []byte) (*Layer, error) {
	if subtle.ConstantTimeCompare([]byte(parseDirectives(reply)["rspauth"]), []byte(e.expectedProof)) != 1 {
		return nil, errors.New("invalid DIGEST-MD5 rspauth value")
	}
	if e.qop == Authentication {
		return nil, nil
	}
	return &Layer{
		outbound: e.newDirection("client-to-server"), inbound: e.newDirection("server-to-client"),
		messageType: []byte{0, 1},
	}, nil
}

func (e *Exchange) newDirection(name string) direction {
	key := string(e.sessionKey)
	result := newDirection(computeMD5(key+"Digest session key to "+name+" signing key magic constant"), nil)
	if e.qop == Privacy {
		// An MD5 sum is a valid RC4 key.
		result.cipher, _ = rc4.NewCipher(computeMD5(key + "Digest H(A1) to " + name + " sealing key magic constant"))
	}
	return result
}
