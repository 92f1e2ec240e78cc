package kerberos

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hferry/hferry/lua/diag"
)

func FuzzSettings(f *testing.F) {
	f.Add("[libdefaults]\n default_realm = A\n[realms]\n A = {\n  kdc = a:88\n }\n[realms]\r\n B = {\n  kdc = b\n " +
		"}\n[domain_realm]\n .b = B\n")
	f.Add("[realms]\n A = { kdc = a }\n")
	path := filepath.Join(f.TempDir(), "krb5.conf")
	f.Setenv("KRB5_CONFIG", path)
	f.Fuzz(func(t *testing.T, text string) {
		if includePattern.MatchString(text) {
			return // an include directive would read arbitrary local files
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := loadConfig(); err != nil && !strings.HasPrefix(diag.Render(err), path) {
			t.Errorf("loadConfig returned error %v without the path prefix %q", err, path)
		}
	})
}
