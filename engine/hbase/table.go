package hbase

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tsuna/gohbase/pb"

	"github.com/hferry/hferry/engine/hbase/hbasepb"
	"github.com/hferry/hferry/engine/hbase/visibility"
	"github.com/hferry/hferry/lua/diag"
)

// A Table is a table's descriptor.
type Table struct {
	Name     TableName
	Families []Family // sorted by name
	// the size at which a region splits: the table's own, or else the site's, or else HBase's default
	MaxFileSize int64
	ReadOnly    bool
	// Settings has all of the table's attributes and configuration, as the shell's describe shows them.
	Settings map[string]string
}

// A Family is a column family's descriptor. In CreateTable, a zero value selects HBase's default.
type Family struct {
	Name                         string
	Compression, Encoding, Bloom string // HBase's names, in upper case
	BlockSize                    int
	Versions, MinVersions        int
	TTL                          int    // seconds; 0 for no TTL
	KeepDeleted                  string // FALSE, TRUE or TTL
	Replicated, MOB, Encrypted   bool
	NewVersionBehavior           bool
	// Settings has all of the family's attributes and configuration.
	Settings map[string]string
}

// VisibilitySettings returns the settings of f that a visibility.Matcher applies.
func (f *Family) VisibilitySettings() visibility.Family {
	return visibility.Family{
		Name:        f.Name,
		Versions:    f.Versions,
		MinVersions: f.MinVersions,
		TTL:         f.TTL,
		KeepDeleted: f.KeepDeleted != "FALSE",
	}
}

// Family returns the named family, or nil.
func (t *Table) Family(name string) *Family {
	if i := slices.IndexFunc(t.Families, func(f Family) bool { return f.Name == name }); i >= 0 {
		return &t.Families[i]
	}
	return nil
}

// FamilyNames lists the families, in order.
func (t *Table) FamilyNames() []string {
	names := make([]string, len(t.Families))
	for i, family := range t.Families {
		names[i] = family.Name
	}
	return names
}

// UsesFileTracker reports whether family serves the files in a tracked list instead of all files in its directory, as
// with the FILE store file tracker of HBase 2.5 and later.
func (t *Table) UsesFileTracker(family string) bool {
	const key = "hbase.store.file-tracker.impl"
	tracker := strings.ToUpper(cmp.Or(t.Family(family).Settings[key], t.Settings[key], "DEFAULT"))
	return tracker != "DEFAULT" && !strings.HasSuffix(tracker, ".DEFAULTSTOREFILETRACKER")
}

// DescribeTable returns a table's descriptor. Under access control it requires the CREATE or ADMIN permission.
func (c *Client) DescribeTable(ctx context.Context, name TableName) (*Table, error) {
	var response pb.GetTableDescriptorsResponse
	request := &pb.GetTableDescriptorsRequest{TableNames: []*pb.TableName{name.toProto()}}
	err := c.callMaster(ctx, "GetTableDescriptors", request, &response)
	var remoteErr *RemoteError
	if errors.As(err, &remoteErr) && remoteErr.Class == "NamespaceNotFoundException" {
		return nil, c.newMissingTableError(ctx, name)
	}
	if err == nil && len(response.TableSchema) == 0 {
		// Ranger omits the descriptors that the user may not see, and throws no exception.
		if err := c.CheckEnabled(ctx, name); err != nil && !errors.Is(err, ErrDisabled) {
			return nil, err
		}
		return nil, c.newDeniedError(name, Create)
	}
	if err != nil {
		return nil, c.translateError(err, name, Create)
	}
	c.firstDescribedTable.CompareAndSwap(nil, &name)
	table := ParseTableSchema(response.TableSchema[0])
	if table.MaxFileSize == 0 {
		table.MaxFileSize = parseFirstPositive(10<<30, c.config.Site.Get(maxFileSizeKey))
	}
	return table, nil
}

const maxFileSizeKey = "hbase.hregion.max.filesize"

// ParseTableSchema converts HBase's serialized descriptor. MaxFileSize is 0 unless the descriptor sets it.
func ParseTableSchema(schema *pb.TableSchema) *Table {
	values := mergeSettings(schema.Attributes, schema.Configuration)
	table := &Table{
		Name:        TableName{string(schema.TableName.GetNamespace()), string(schema.TableName.GetQualifier())},
		MaxFileSize: parseFirstPositive(0, values["MAX_FILESIZE"], values[maxFileSizeKey]),
		ReadOnly:    strings.EqualFold(values["READONLY"], "true"),
		Settings:    values,
	}
	for _, family := range schema.ColumnFamilies {
		table.Families = append(table.Families, parseFamilySchema(family))
	}
	slices.SortFunc(table.Families, func(a, b Family) int { return strings.Compare(a.Name, b.Name) })
	return table
}

func parseFamilySchema(schema *pb.ColumnFamilySchema) Family {
	values := mergeSettings(schema.Attributes, schema.Configuration)
	getUpperCase := func(key, fallback string) string {
		if value := values[key]; value != "" {
			return strings.ToUpper(value)
		}
		return fallback
	}
	family := Family{
		Name:        string(schema.Name),
		Compression: getUpperCase("COMPRESSION", "NONE"),
		Encoding:    getUpperCase("DATA_BLOCK_ENCODING", "NONE"),
		Bloom:       getUpperCase("BLOOMFILTER", "ROW"),
		BlockSize:   int(parseFirstPositive(64<<10, values["BLOCKSIZE"])),
		Versions:    int(parseFirstPositive(1, values["VERSIONS"])),
		MinVersions: int(parseFirstPositive(0, values["MIN_VERSIONS"])),
		TTL:         int(parseFirstPositive(0, values["TTL"])),
		KeepDeleted: getUpperCase("KEEP_DELETED_CELLS", "FALSE"),
		Replicated:  parseFirstPositive(0, values["REPLICATION_SCOPE"]) > 0,
		// early versions stored Bytes.toBytes(true)
		MOB:                getUpperCase("IS_MOB", "") == "TRUE" || values["IS_MOB"] == "\xff",
		Encrypted:          values["ENCRYPTION"] != "",
		NewVersionBehavior: getUpperCase("NEW_VERSION_BEHAVIOR", "") == "TRUE",
		Settings:           values,
	}
	if family.TTL == math.MaxInt32 {
		family.TTL = 0
	}
	return family
}

func mergeSettings(attributes []*pb.BytesBytesPair, configuration []*pb.NameStringPair) map[string]string {
	merged := map[string]string{}
	for _, pair := range configuration {
		merged[pair.GetName()] = pair.GetValue()
	}
	for _, pair := range attributes {
		merged[string(pair.First)] = string(pair.Second)
	}
	return merged
}

// parseFirstPositive returns the first of texts that is a positive integer, or else fallback.
func parseFirstPositive(fallback int64, texts ...string) int64 {
	for _, text := range texts {
		if number, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64); err == nil && number > 0 {
			return number
		}
	}
	return fallback
}

func (t *Table) toSchema() *pb.TableSchema {
	values := attributes{}
	maps.Copy(values, t.Settings)
	values.setNumber("MAX_FILESIZE", t.MaxFileSize)
	schema := &pb.TableSchema{TableName: t.Name.toProto(), Attributes: values.toPairs()}
	for _, f := range t.Families {
		values := attributes{"VERSIONS": "1", "BLOOMFILTER": "ROW"} // HBase 1 has no defaults for these
		maps.Copy(values, f.Settings)
		values.setUpperCase("COMPRESSION", f.Compression)
		values.setUpperCase("DATA_BLOCK_ENCODING", f.Encoding)
		values.setUpperCase("BLOOMFILTER", f.Bloom)
		values.setUpperCase("KEEP_DELETED_CELLS", f.KeepDeleted)
		values.setNumber("BLOCKSIZE", int64(f.BlockSize))
		values.setNumber("VERSIONS", int64(f.Versions))
		values.setNumber("MIN_VERSIONS", int64(f.MinVersions))
		values.setNumber("TTL", int64(f.TTL))
		values.setIf("REPLICATION_SCOPE", f.Replicated, "1")
		values.setIf("IS_MOB", f.MOB, "true")
		values.setIf("NEW_VERSION_BEHAVIOR", f.NewVersionBehavior, "true")
		values.setIf("ENCRYPTION", f.Encrypted, "AES")
		schema.ColumnFamilies = append(
			schema.ColumnFamilies,
			&pb.ColumnFamilySchema{Name: []byte(f.Name), Attributes: values.toPairs()},
		)
	}
	return schema
}

type attributes map[string]string

func (a attributes) setIf(key string, condition bool, value string) {
	if condition {
		a[key] = value
	}
}

func (a attributes) setUpperCase(key, value string) {
	a.setIf(key, value != "", strings.ToUpper(value))
}
func (a attributes) setNumber(key string, number int64) {
	a.setIf(key, number != 0, strconv.FormatInt(number, 10))
}

func (a attributes) toPairs() (pairs []*pb.BytesBytesPair) {
	for _, key := range slices.Sorted(maps.Keys(a)) {
		pairs = append(pairs, &pb.BytesBytesPair{First: []byte(key), Second: []byte(a[key])})
	}
	return pairs
}

// CheckEnabled returns ErrNoTable or ErrDisabled unless the table is enabled. It needs no grant. HBase 1 lacks the
// query, so there a disabled table is retried like one in transition.
func (c *Client) CheckEnabled(ctx context.Context, name TableName) error {
	return c.retryCall(ctx, func() error { return c.checkEnabledOnce(ctx, name) })
}

func (c *Client) checkEnabledOnce(ctx context.Context, name TableName) error {
	var response hbasepb.GetTableStateResponse
	request := &hbasepb.GetTableStateRequest{TableName: name.toProto()}
	err := c.callMasterOnce(ctx, call{method: "GetTableState", request: request, response: &response})
	var remoteErr *RemoteError
	switch {
	case errors.Is(err, ErrUnsupported): // HBase 1: hbase:meta still shows whether the table exists
		_, err = c.getCachedRegions(ctx, name)
		return err
	case errors.Is(err, ErrNoTable), errors.As(err, &remoteErr) && remoteErr.Class == "TableStateNotFoundException":
		return c.newMissingTableError(ctx, name)
	case err != nil:
		return err
	}
	state := response.TableState.GetState()
	if state == hbasepb.TableState_DISABLED || state == hbasepb.TableState_DISABLING {
		return classifyError(ErrDisabled, diag.Errorf("table %q is disabled", name).
			WithHint("in the HBase shell, run: enable '%s'", name))
	}
	return nil
}

// newMissingTableError returns ErrNoTable, with the nearest name among the tables that the user may see.
func (c *Client) newMissingTableError(ctx context.Context, name TableName) error {
	var response pb.GetTableNamesResponse
	_ = c.callMasterOnce(ctx, call{
		method:   "GetTableNames",
		request:  &pb.GetTableNamesRequest{},
		response: &response,
		timeout:  initialConnectTimeout,
	})
	var names []string
	suggestion := ""
	for _, protoName := range response.TableNames {
		candidateName := TableName{string(protoName.Namespace), string(protoName.Qualifier)}
		names = append(names, candidateName.String())
		if strings.EqualFold(candidateName.Name, name.Name) &&
			(suggestion == "" || candidateName.Namespace == name.Namespace) {
			suggestion = candidateName.String()
		}
	}
	if suggestion == "" {
		suggestion = diag.FindClosestName(name.String(), names)
	}
	if suggestion != "" && suggestion != name.String() {
		return classifyError(ErrNoTable, diag.Errorf("table %q does not exist", name).
			WithHint("did you mean %q?", suggestion))
	}
	return classifyError(ErrNoTable, diag.Errorf("table %q does not exist", name).
		WithHint("check the name and its namespace with `list` in the HBase shell; a job can make its target with "+
			"--create"))
}

// CheckFamilies returns an error if the table lacks any of families. It requires only the READ permission.
func (c *Client) CheckFamilies(ctx context.Context, name TableName, families []string) error {
	if len(families) == 0 {
		return nil
	}
	table, err := c.DescribeTable(ctx, name)
	if errors.Is(err, ErrDenied) {
		// A region server checks the families of any scan, even one of a single key.
		scan := Scan{Ranges: Ranges{{Stop: []byte{0}}}}
		for _, family := range families {
			scan.Columns = append(scan.Columns, Column{Family: family})
		}
		scanner := c.Scan(ctx, name, scan)
		defer scanner.Close()
		if _, err = scanner.NextPage(); errors.Is(err, io.EOF) {
			return nil
		}
		return err
	}
	if err != nil {
		return err
	}
	for _, family := range families {
		if table.Family(family) == nil {
			return NewMissingFamilyError(name, family, table.FamilyNames())
		}
	}
	return nil
}

// NewMissingFamilyError returns the error for a family that is not among the families of table.
func NewMissingFamilyError(table TableName, family string, families []string) error {
	quoted := make([]string, len(families))
	for i, name := range families {
		quoted[i] = strconv.Quote(name)
	}
	return diag.Errorf("table %q has no column family %q", table, family).
		WithHint("use one of its families: %s", strings.Join(quoted, ", "))
}

var missingFamilyPattern = regexp.MustCompile(`Column family (.*?) does not exist in region`)

// translateError converts the exceptions that users cause into errors with hints. action is the permission that the
// call required.
func (c *Client) translateError(err error, table TableName, action Action) error {
	var remoteErr *RemoteError
	if !errors.As(err, &remoteErr) {
		return err
	}
	if errors.Is(remoteErr, ErrDenied) {
		return c.newDeniedError(table, action)
	}
	if errors.Is(remoteErr, ErrSpaceQuota) {
		return diag.Errorf("table %q exceeds, or would exceed, its HBase space quota: %w", table, err).
			WithHint("delete data, or have an administrator raise the quota; see list_quota_snapshots and set_quota " +
				"in the HBase shell")
	}
	if errors.Is(remoteErr, ErrFileSizeUnreadable) {
		return fmt.Errorf("table %q: with hbase.quota.enabled, HBase's own user must be able to stat the files: %w",
			table, err)
	}
	if match := missingFamilyPattern.FindStringSubmatch(remoteErr.Message); match != nil {
		return diag.Errorf("table %q has no column family %q", table, match[1]).
			WithHint("use one of those that the HBase shell lists for: describe '%s'", table)
	}
	if _, cause, found := strings.Cut(remoteErr.Message, "PatternSyntaxException: "); found {
		return diag.Errorf("filter: a region server could not read the filter's regular expression: %s", cause).
			WithHint("write it in the syntax of java.util.regex.Pattern")
	}
	return fmt.Errorf("table %q: %w", table, err)
}
