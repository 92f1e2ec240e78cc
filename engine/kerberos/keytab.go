package kerberos

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/keytab"

	"github.com/hferry/hferry/lua/diag"
)

// gokrb5 renews a keytab's ticket by itself, but not after an outage of the KDC, nor with a keytab that was rotated.
const keytabLoginInterval = time.Hour

func newKeytabSource(options Options, conf *config.Config) sessionSource {
	return func() (session, error) {
		keyTable, err := readKeytab(options.Keytab)
		if err != nil {
			return session{}, diag.Errorf("--keytab %s: %w", options.Keytab, err).
				WithHint("give a readable keytab; `klist -k FILE` lists its entries")
		}
		principal, err := choosePrincipal(keyTable, options.Principal, conf.LibDefaults.DefaultRealm)
		if err != nil {
			return session{}, fmt.Errorf("--keytab %s: %w", options.Keytab, err)
		}
		name, realm, _ := strings.Cut(principal, "@")
		kerberosClient, err := logInWithKeytab(name, realm, keyTable, conf)
		if err != nil {
			return session{}, diag.Errorf("Kerberos login of %s failed: %w", principal, err).
				WithHint("check that the KDC in krb5.conf can be reached, and that %s is current", options.Keytab)
		}
		now := time.Now()
		return session{kerberosClient, now.Add(keytabLoginInterval), now.Add(conf.LibDefaults.TicketLifetime)}, nil
	}
}

// missingKeyVersionPattern matches gokrb5's error for a keytab that lacks the key version that the KDC used.
var missingKeyVersionPattern = regexp.MustCompile(`matching key not found in keytab.* kvno: (\d+)`)

// logInWithKeytab falls back to the keys of the highest version if table lacks the KDC's, as Java does.
// A manually created keytab often has the correct keys under another key version number.
func logInWithKeytab(name, realm string, keyTable *keytab.Keytab, conf *config.Config) (*client.Client, error) {
	// Active Directory does not support FAST
	kerberosClient := client.NewWithKeytab(name, realm, keyTable, conf, client.DisablePAFXFAST(true))
	err := kerberosClient.Login()
	if err == nil {
		return kerberosClient, nil
	}
	match := missingKeyVersionPattern.FindStringSubmatch(err.Error())
	if match == nil {
		return nil, err
	}
	version, _ := strconv.ParseUint(match[1], 10, 32)
	var highestVersion uint32
	for _, entry := range keyTable.Entries {
		if entry.Principal.String() == name+"@"+realm {
			highestVersion = max(highestVersion, entry.KVNO)
		}
	}
	for _, entry := range keyTable.Entries {
		if entry.KVNO == highestVersion {
			entry.KVNO = uint32(version)
			keyTable.Entries = append(keyTable.Entries, entry)
		}
	}
	return kerberosClient, kerberosClient.Login()
}

func readKeytab(path string) (*keytab.Keytab, error) {
	return readSecret(path, func(data []byte) (*keytab.Keytab, error) {
		keyTable := keytab.New()
		return keyTable, keyTable.Unmarshal(data)
	})
}

func choosePrincipal(keyTable *keytab.Keytab, requested, defaultRealm string) (string, error) {
	var principals []string
	for _, entry := range keyTable.Entries {
		principals = append(principals, entry.Principal.String())
	}
	slices.Sort(principals)
	principals = slices.Compact(principals)
	if requested == "" && len(principals) == 1 {
		return principals[0], nil
	}
	if strings.Contains(requested, "/_HOST") {
		host, _ := os.Hostname()
		requested = strings.Replace(requested, "_HOST", strings.ToLower(host), 1)
	}
	for _, principal := range principals {
		if principal == requested || principal == requested+"@"+defaultRealm ||
			len(principals) == 1 && strings.HasPrefix(principal, requested+"@") {
			return principal, nil
		}
	}
	cause := "the keytab has no key for " + requested
	if requested == "" {
		cause = fmt.Sprintf("the keytab has keys for %d principals", len(principals))
	}
	return "", diag.Errorf("%s", cause).
		WithHint("give --principal one of: %s", strings.Join(principals, ", "))
}

var errCorrupt = errors.New("the file is corrupt or has another format")

// readSecret parses the keytab or cache at path. It returns errCorrupt for any parse failure, because gokrb5 quotes key
// bytes in its errors and panics on a truncated file.
func readSecret[T *keytab.Keytab | *ticketCache](path string, parse func([]byte) (T, error)) (parsed T, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer func() {
		if recover() != nil {
			err = errCorrupt
		}
	}()
	if parsed, err = parse(data); err != nil {
		return nil, errCorrupt
	}
	return parsed, nil
}
