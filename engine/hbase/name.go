package hbase

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/tsuna/gohbase/pb"

	"github.com/hferry/hferry/lua/diag"
)

// DefaultNamespace holds the tables whose names have no colon.
const DefaultNamespace = "default"

// A TableName names a table. Those from ParseTableName can be compared with ==.
type TableName struct {
	Namespace, Name string
}

var (
	metaTable = TableName{"hbase", "meta"}

	namespacePattern = regexp.MustCompile(`^[\pL\p{Nd}_]+$`)
	namePattern      = regexp.MustCompile(`^[\pL\p{Nd}_][\pL\p{Nd}_.-]*$`)
)

// ParseTableName parses NAMESPACE:TABLE or TABLE.
func ParseTableName(text string) (TableName, error) {
	namespace, name, qualified := strings.Cut(text, ":")
	if !qualified {
		namespace, name = DefaultNamespace, text
	}
	if !namespacePattern.MatchString(namespace) || !namePattern.MatchString(name) {
		return TableName{}, diag.Errorf("invalid table name %q", text).
			WithHint("write TABLE or NAMESPACE:TABLE in letters, digits and _; TABLE may also have - and . after " +
				"its first letter")
	}
	return TableName{namespace, name}, nil
}

// String returns the name in HBase's format, which omits the default namespace.
func (n TableName) String() string {
	if n.Namespace == DefaultNamespace || n.Namespace == "" {
		return n.Name
	}
	return n.Namespace + ":" + n.Name
}

func (n TableName) toProto() *pb.TableName {
	return &pb.TableName{Namespace: []byte(cmp.Or(n.Namespace, DefaultNamespace)), Qualifier: []byte(n.Name)}
}
