// Package hadoopconf reads a cluster's client settings: core-site.xml, hdfs-site.xml and hbase-site.xml.
//
// It follows Hadoop's rules: a later file overrides an earlier one unless the property is final, XInclude includes
// other files, and ${name} or ${env.NAME} in a value is expanded when the value is read.
package hadoopconf

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hferry/hferry/lua/diag"
)

// Config is a set of settings. The zero value is empty, and a Config is immutable, so it is safe for concurrent use.
type Config struct {
	values map[string]string
}

// New returns a Config with the given settings.
func New(values map[string]string) Config { return Config{}.With(values) }

// With returns a copy of c in which values override the existing settings.
func (c Config) With(values map[string]string) Config {
	merged := make(map[string]string, len(c.values)+len(values))
	maps.Copy(merged, c.values)
	maps.Copy(merged, values)
	return Config{merged}
}

// Get returns the expanded and trimmed value of key, or "" if it is not set.
func (c Config) Get(key string) string { return strings.TrimSpace(c.expandVariables(c.values[key])) }

// Is reports whether the setting key equals value, ignoring case.
func (c Config) Is(key, value string) bool { return strings.EqualFold(c.Get(key), value) }

// GetList returns the items of a comma-separated setting.
func (c Config) GetList(key string) []string {
	var items []string
	for item := range strings.SplitSeq(c.Get(key), ",") {
		item = strings.TrimSpace(item)
		if item != "" {
			items = append(items, item)
		}
	}
	return items
}

// Keys returns the names of all settings, sorted.
func (c Config) Keys() []string { return slices.Sorted(maps.Keys(c.values)) }

var (
	hadoopFiles = []string{"core-site.xml", "hdfs-site.xml"}
	hbaseFiles  = []string{"core-site.xml", "hdfs-site.xml", "hbase-site.xml"}
)

// Load reads the directories that HADOOP_CONF_DIR and HBASE_CONF_DIR name. With neither set, the Config is empty.
func Load() (Config, error) {
	return LoadDirs(os.Getenv("HADOOP_CONF_DIR"), os.Getenv("HBASE_CONF_DIR"))
}

// LoadDirs reads the site files in hadoopDir and hbaseDir. Either may be empty.
func LoadDirs(hadoopDir, hbaseDir string) (Config, error) {
	if err := checkDir("HADOOP_CONF_DIR", hadoopDir, hadoopFiles); err != nil {
		return Config{}, err
	}
	if err := checkDir("HBASE_CONF_DIR", hbaseDir, []string{"hbase-site.xml"}); err != nil {
		return Config{}, err
	}
	// As on HBase's class path, the first file of each name is the only one read.
	dirs := append(filepath.SplitList(hbaseDir), filepath.SplitList(hadoopDir)...)
	siteParser := newParser()
	for _, name := range hbaseFiles {
		if path := findFile(dirs, name); path != "" {
			if err := siteParser.parseFile(path); err != nil {
				return Config{}, err
			}
		}
	}
	return Config{siteParser.values}, nil
}

func findFile(dirs []string, name string) string {
	for _, dir := range dirs {
		path := filepath.Join(dir, name)
		if info, err := os.Stat(path); errors.Is(err, fs.ErrPermission) || err == nil && !info.IsDir() {
			return path
		}
	}
	return ""
}

func checkDir(variable, value string, names []string) error {
	dirs := filepath.SplitList(value)
	if value == "" || slices.ContainsFunc(names, func(name string) bool { return findFile(dirs, name) != "" }) {
		return nil
	}
	expectedNames := strings.Join(names, " or ")
	cause := "the directory has no " + expectedNames
	if info, err := os.Stat(value); err == nil && !info.IsDir() {
		cause = "it is a file, not a directory"
	} else if err != nil && len(dirs) == 1 {
		cause = "no such directory"
	}
	return diag.Errorf("%s=%s: %s", variable, value, cause).
		WithHint("set %s to the directory that holds the cluster's %s, or unset it", variable, expectedNames)
}
