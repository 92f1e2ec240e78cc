package staging

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"
)

const (
	tempSuffix     = ".tmp"
	maxJobIDLength = 100 // maximum length of the job id in a directory name
)

var (
	unsafeCharacter      = regexp.MustCompile(`[^\w.-]`)
	jobDirectoryPattern  = regexp.MustCompile(`/(job-[\w.-]+|run-[0-9a-f]{24}(\.[0-9a-f]{16}\.tmp)?)$`)
	tempDirectoryPattern = regexp.MustCompile(`\.[0-9a-f]{16}\.tmp$`)
)

// FormatJobName returns the directory name for jobID or, if that is empty, for key on clusterID.
// If key is also empty, the name is random.
func FormatJobName(jobID, key, clusterID string) string {
	if jobID == "" {
		return "run-" + HashStrings(clusterID, cmp.Or(key, GenerateRandomHex(16)))[:24]
	}
	name := unsafeCharacter.ReplaceAllString(jobID, "_")
	if name != jobID || len(name) > maxJobIDLength || strings.HasSuffix(name, tempSuffix) {
		name = name[:min(len(name), maxJobIDLength)] + "-" + HashStrings(jobID)[:16]
	}
	return "job-" + name
}

// IsJobDirectory reports whether url has the name of a job directory, or of a temporary one.
func IsJobDirectory(url string) bool { return jobDirectoryPattern.MatchString(url) }

// IsTempDirectory reports whether url is a job directory that is being created or removed.
func IsTempDirectory(url string) bool { return tempDirectoryPattern.MatchString(url) }

// GenerateTempName returns a unique file name that HBase's tools ignore.
func GenerateTempName() string { return "_" + GenerateRandomHex(8) + tempSuffix }

// GenerateRandomHex returns byteCount random bytes in hexadecimal.
func GenerateRandomHex(byteCount int) string {
	id := make([]byte, byteCount)
	rand.Read(id)
	return hex.EncodeToString(id)
}

// HashStrings returns the SHA-256 of parts in hexadecimal. Stored directory names depend on its exact value.
func HashStrings(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:])
}
