package kerberos

import (
	"fmt"

	"github.com/jcmturner/gokrb5/v8/keytab"
)

// ExportKeytab returns the text of krb5.conf, and the keytab at path with only the entries of l's principal.
func (l *Login) ExportKeytab(path string) (settings string, keys []byte, err error) {
	if settings, err = readConfig(getConfigPath()); err != nil {
		return "", nil, err
	}
	keyTable, err := readKeytab(path)
	if err != nil {
		return "", nil, fmt.Errorf("--keytab %s: %w", path, err)
	}
	filtered := keytab.New()
	for _, entry := range keyTable.Entries {
		if entry.Principal.String() == l.principal {
			filtered.Entries = append(filtered.Entries, entry)
		}
	}
	keys, err = filtered.Marshal()
	return settings, keys, err
}
