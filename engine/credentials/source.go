package credentials

import (
	"fmt"
	"os"
)

// A Source provides the tokens of a process that has no Kerberos ticket. It is safe for concurrent use.
type Source interface {
	// GetHDFSToken returns a token for the file system at url. Hadoop's name for that file system is service.
	GetHDFSToken(url, service string) (Token, error)
	// ListHBaseTokens returns at least one candidate token for the cluster at the address zookeeper, which is empty
	// for the cluster of the site files.
	ListHBaseTokens(zookeeper string) ([]Token, error)
}

// A FileSource is the Source of the token file at this path. It reads the file on each call.
type FileSource string

// GetEnvironmentSource returns the FileSource that FileVariable names, or nil if that variable is empty.
func GetEnvironmentSource() Source {
	if path := os.Getenv(FileVariable); path != "" {
		return FileSource(path)
	}
	return nil
}

// Load reads and parses the token file at the path s.
func (s FileSource) Load() (Credentials, error) {
	stored, err := ReadFile(string(s))
	if err != nil {
		return stored, fmt.Errorf("%s: %w", FileVariable, err)
	}
	return stored, nil
}

// GetHDFSToken implements Source.
func (s FileSource) GetHDFSToken(_, service string) (Token, error) {
	stored, err := s.Load()
	token, found := stored.FindToken(HDFSKind, service)
	if err == nil && !found {
		err = fmt.Errorf("%s=%s has no HDFS token for %s", FileVariable, s, service)
	}
	return token, err
}

// ListHBaseTokens implements Source.
func (s FileSource) ListHBaseTokens(string) ([]Token, error) {
	stored, err := s.Load()
	tokens := stored.ListTokens(HBaseKind)
	if err == nil && len(tokens) == 0 {
		err = fmt.Errorf("%s=%s has no HBase token", FileVariable, s)
	}
	return tokens, err
}
