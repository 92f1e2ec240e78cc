package tlsconf

import (
	"bytes"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"github.com/youmark/pkcs8"
	"software.sslmate.com/src/go-pkcs12"
)

const jksMagic = "\xfe\xed\xfe\xed"

// A store is the contents of a key store or trust store.
type store struct {
	identities   []tls.Certificate
	certificates []*x509.Certificate // trust anchors
}

// parseStore detects the format from data, because Java too reads a PKCS12 file whose declared type is JKS.
// It returns identities if withKeys is set, and trust anchors otherwise.
func parseStore(data []byte, password string, withKeys bool) (*store, error) {
	parse := parsePKCS12
	if bytes.HasPrefix(data, []byte(jksMagic)) {
		parse = parseJKS
	} else if block, _ := pem.Decode(data); block != nil {
		parse = parsePEM
	}
	parsed, err := parse(data, password, withKeys)
	switch {
	case err != nil:
		return nil, err
	case withKeys && len(parsed.identities) == 0:
		return nil, errors.New("the store has no private key")
	case !withKeys && len(parsed.certificates) == 0:
		return nil, errors.New("the store has no certificate")
	}
	return parsed, nil
}

// addIdentity adds key, with its certificate first in the chain.
func (s *store) addIdentity(key crypto.PrivateKey, certificates []*x509.Certificate) error {
	signer, ok := key.(crypto.Signer)
	if !ok {
		return fmt.Errorf("unsupported private key type %T", key)
	}
	leafIndex := slices.IndexFunc(certificates, func(certificate *x509.Certificate) bool {
		publicKey, ok := certificate.PublicKey.(interface{ Equal(crypto.PublicKey) bool })
		return ok && publicKey.Equal(signer.Public())
	})
	if leafIndex < 0 {
		return errors.New("the store has no certificate for its private key")
	}
	leaf := certificates[leafIndex]
	identity := tls.Certificate{PrivateKey: key, Leaf: leaf, Certificate: [][]byte{leaf.Raw}}
	// A store may also hold unrelated trust anchors, which don't belong in the chain.
	for last := leaf; len(identity.Certificate) < len(certificates) && !bytes.Equal(last.RawIssuer, last.RawSubject); {
		issuerIndex := slices.IndexFunc(certificates, func(certificate *x509.Certificate) bool {
			return bytes.Equal(certificate.RawSubject, last.RawIssuer)
		})
		if issuerIndex < 0 {
			break
		}
		last = certificates[issuerIndex]
		identity.Certificate = append(identity.Certificate, last.Raw)
	}
	s.identities = append(s.identities, identity)
	return nil
}

func parsePKCS12(data []byte, password string, withKeys bool) (*store, error) {
	anchors, trustErr := pkcs12.DecodeTrustStore(data, password)
	if trustErr == nil {
		return &store{certificates: anchors}, nil
	}
	// One file may serve as both key store and trust store.
	key, leafCertificate, remainder, err := pkcs12.DecodeChain(data, password)
	if err != nil {
		return nil, fmt.Errorf("parsing the store as PKCS12: %w", err)
	}
	certificates := append([]*x509.Certificate{leafCertificate}, remainder...)
	parsed := &store{}
	if err := parsed.addIdentity(key, certificates); err != nil || withKeys {
		return parsed, err
	}
	parsed.certificates = certificates
	return parsed, nil
}

func parseJKS(data []byte, password string, withKeys bool) (*store, error) {
	jks := keystore.New(keystore.WithOrderedAliases(), keystore.WithCaseExactAliases())
	if err := jks.Load(bytes.NewReader(data), []byte(password)); err != nil {
		return nil, fmt.Errorf("incorrect password or corrupt JKS file: %w", err)
	}
	parsed := &store{}
	for _, alias := range jks.Aliases() {
		if err := parsed.addJKSEntry(jks, alias, password, withKeys); err != nil {
			return nil, fmt.Errorf("entry %q: %w", alias, err)
		}
	}
	return parsed, nil
}

func (s *store) addJKSEntry(jks keystore.KeyStore, alias, password string, withKeys bool) error {
	encodedChain, err := jks.GetPrivateKeyEntryCertificateChain(alias)
	if jks.IsTrustedCertificateEntry(alias) {
		var entry keystore.TrustedCertificateEntry
		entry, err = jks.GetTrustedCertificateEntry(alias)
		encodedChain = []keystore.Certificate{entry.Certificate}
	}
	if err != nil {
		return err
	}
	var chain []*x509.Certificate
	for _, encoded := range encodedChain {
		certificate, err := x509.ParseCertificate(encoded.Content)
		if err != nil {
			return err
		}
		chain = append(chain, certificate)
	}
	if !withKeys || !jks.IsPrivateKeyEntry(alias) {
		s.certificates = append(s.certificates, chain[:min(1, len(chain))]...)
		return nil
	}
	entry, err := jks.GetPrivateKeyEntry(alias, []byte(password))
	if err != nil {
		return err
	}
	key, err := x509.ParsePKCS8PrivateKey(entry.PrivateKey)
	if err != nil {
		return err
	}
	return s.addIdentity(key, chain)
}

func parsePEM(data []byte, password string, withKeys bool) (*store, error) {
	parsed := &store{}
	var keyBlock *pem.Block
	for block, remainder := pem.Decode(data); block != nil; block, remainder = pem.Decode(remainder) {
		if strings.HasSuffix(block.Type, "PRIVATE KEY") {
			keyBlock = block
		} else if strings.HasSuffix(block.Type, "CERTIFICATE") {
			certificate, err := x509.ParseCertificate(block.Bytes)
			if err != nil {
				return nil, err
			}
			parsed.certificates = append(parsed.certificates, certificate)
		}
	}
	if !withKeys || keyBlock == nil {
		return parsed, nil
	}
	key, err := parsePEMKey(keyBlock, password)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", keyBlock.Type, err)
	}
	return parsed, parsed.addIdentity(key, parsed.certificates)
}

func parsePEMKey(block *pem.Block, password string) (crypto.PrivateKey, error) {
	switch block.Type {
	case "ENCRYPTED PRIVATE KEY":
		if password == "" {
			return nil, errors.New("no password is set")
		}
		return pkcs8.ParsePKCS8PrivateKey(block.Bytes, []byte(password))
	case "RSA PRIVATE KEY":
		return x509.ParsePKCS1PrivateKey(block.Bytes)
	case "EC PRIVATE KEY":
		return x509.ParseECPrivateKey(block.Bytes)
	}
	return x509.ParsePKCS8PrivateKey(block.Bytes)
}
