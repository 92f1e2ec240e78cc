package bulkload

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// The journal is a directory. Most entries have no content besides their name, so each is created or changed in one
// atomic step. KEY is a file's index in the manifest, TABLE-FILE, with -N appended for each part split from it.
//
//	TOKEN.token              a file: a bulk-load token that may still need cleanup
//	KEY.TOKEN.CALL.sent/     created before a call; the HFile is moved into it as CALL, which the server then moves
//	KEY.loaded/              the same directory, once the file is known to be in the table
//	KEY.cutting/             the parts of a split file, while they are written
//	KEY.cut/                 the same directory, once they are complete; its file "pieces" lists them
//	sending/                 cells are being sent or copied, so a table may have changed although no file is loaded
//	TABLE.table              a file: the hbase.TableIdentity of the table when its load started
//	HASH.note/               a snapshot for --backup has been requested; the loader ignores this entry
const (
	kindToken     = "token"
	kindSent      = "sent"
	kindLoaded    = "loaded"
	kindSplitting = "cutting"
	kindSplit     = "cut"
	kindSending   = "sending"
	kindStep      = "note"
	kindTable     = "table"

	partListName = "pieces"
	noToken      = "0" // the TOKEN of an RPC without a bulk load token
)

// A journalEntry is a parsed name in the journal.
type journalEntry struct{ key, token, callID, kind string }

func (e journalEntry) String() string {
	var parts []string
	for _, part := range []string{e.key, e.token, e.callID, e.kind} {
		if part != "" {
			parts = append(parts, part)
		}
	}
	return strings.Join(parts, ".")
}

var (
	fileEntryPattern  = regexp.MustCompile(`^(\d+(?:-\d+)+)\.(loaded|cutting|cut)$`)
	sentEntryPattern  = regexp.MustCompile(`^(\d+(?:-\d+)+)\.([0-9a-f]+)\.([0-9a-f]+)\.sent$`)
	tokenEntryPattern = regexp.MustCompile(`^([0-9a-f]+)\.token$`)
)

// parseEntry returns false for a name that is not an entry, such as a temporary file or the lock's heartbeat.
func parseEntry(name string) (journalEntry, bool) {
	if parts := fileEntryPattern.FindStringSubmatch(name); parts != nil {
		return journalEntry{key: parts[1], kind: parts[2]}, true
	}
	if parts := sentEntryPattern.FindStringSubmatch(name); parts != nil {
		return journalEntry{parts[1], parts[2], parts[3], kindSent}, true
	}
	if parts := tokenEntryPattern.FindStringSubmatch(name); parts != nil {
		return journalEntry{token: parts[1], kind: kindToken}, true
	}
	return journalEntry{kind: name}, name == kindSending
}

// A bulkToken is a directory under HBase's root, through which a server moves each file into the table.
type bulkToken struct {
	id    string
	URL   string `json:"url"`
	Table string `json:"table"`
}

var tokenURLPattern = regexp.MustCompile(`/staging/[^/]+__[^/]+__[0-9a-z]+$`)

// parseToken validates the URL, because CleanupBulkLoad on HBase 2 deletes any path that it receives.
func parseToken(data []byte) (*bulkToken, error) {
	var token bulkToken
	if err := json.Unmarshal(data, &token); err != nil {
		return nil, err
	}
	if !tokenURLPattern.MatchString(token.URL) {
		return nil, fmt.Errorf("%q is not a bulk-load token", token.URL)
	}
	return &token, nil
}

func parsePartList(data []byte) (parts []File, err error) {
	if err := json.Unmarshal(data, &parts); err != nil {
		return nil, err
	}
	if len(parts) == 0 {
		return nil, errors.New("the list of parts is empty")
	}
	for _, part := range parts {
		if err := part.validate(); err != nil {
			return nil, err
		}
	}
	return parts, nil
}
