package yarn

import (
	"encoding/base64"
	"fmt"
	"os"

	"github.com/hferry/hferry/engine/credentials"
	"github.com/hferry/hferry/lua/diag"
)

// A job under Kerberos has one secret in its Hadoop credentials. Unlike a localized file, a secret is never on HDFS or
// in a node's cache, and YARN deletes it with each container.
const (
	tokenKeyAlias = "hferry.token-key" // the key that encrypts tokens in the work directory
	keytabAlias   = "hferry.keytab"
)

// encodeSecret returns the contents of the file that mapreduce.job.credentials.json names.
func encodeSecret(alias string, secret []byte) []byte {
	return fmt.Appendf(nil, `{%q: %q}`, alias, base64.StdEncoding.EncodeToString(secret))
}

func getContainerTokenFile() credentials.FileSource {
	return credentials.FileSource(os.Getenv(credentials.FileVariable))
}

// readSecret returns the secret that the driver has added to the container's credentials under alias.
func readSecret(alias string) ([]byte, error) {
	containerCredentials, err := getContainerTokenFile().Load()
	if err != nil {
		return nil, err
	}
	encoded, found := containerCredentials.SecretKeys[alias]
	if !found {
		return nil, diag.Errorf("the container's credentials have no secret %s", alias).
			WithHint("check that nothing overrides mapreduce.job.credentials.json")
	}
	return base64.StdEncoding.AppendDecode(nil, encoded)
}

// createUnlinkedFile returns an open file that has contents and no directory entry.
func createUnlinkedFile(contents []byte) (*os.File, error) {
	file, err := os.CreateTemp("", "hferry-")
	if err != nil {
		return nil, err
	}
	if err = os.Remove(file.Name()); err == nil {
		_, err = file.Write(contents)
	}
	return file, err
}

// getDescriptorPath returns a path by which this process can reopen the unlinked file.
func getDescriptorPath(file *os.File) string { return fmt.Sprintf("/proc/self/fd/%d", file.Fd()) }
