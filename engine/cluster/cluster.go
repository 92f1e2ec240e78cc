// Package cluster holds a job's connections to HBase and HDFS.
//
// Configuration and connections are loaded lazily, so a job on local files needs neither site files nor Kerberos. A
// Cluster is safe for concurrent use.
package cluster

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"path"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hferry/hferry/engine/credentials"
	"github.com/hferry/hferry/engine/hadoopconf"
	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/kerberos"
	"github.com/hferry/hferry/engine/registry/filesystems"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/lua/diag"
)

// Options holds the flags that select a cluster and a user. Other settings come from environment variables.
type Options struct {
	// Context, if set, is vfs.Environment.Context: its cancellation ends the waits and retries of Files.
	Context context.Context

	ZooKeeper         string // HOST:PORT[/ZNODE]
	Keytab, Principal string
	// Tokens, if set, replaces Kerberos credentials. Otherwise the token file in the environment is a fallback for
	// them.
	Tokens credentials.Source
	// MaxRate caps the rows per second of scans and direct writes. 0 is no limit.
	MaxRate float64
	// OnRetry, if set, is called periodically with the last error while an HBase call is being retried.
	OnRetry func(cause error)

	// Site, if set, is used instead of the site files.
	Site *hadoopconf.Config

	// Dial and WrapFiles are hooks for fault injection in tests, and for a task's access to its driver's files.
	Dial      func(ctx context.Context, network, address string) (net.Conn, error)
	WrapFiles func(vfs.FS) vfs.FS
}

// A Cluster holds the connections of one run.
type Cluster struct {
	options    Options
	site       func() (hadoopconf.Config, error)
	router     *vfs.Router
	files      vfs.FS
	rowLimiter *hbase.RowLimiter

	tokens  credentials.Source // nil if no token source is configured
	loginMu sync.Mutex
	login   *kerberos.Login

	mu      sync.Mutex
	clients map[string]*hbase.Client // by ZooKeeper address
	rootDir string

	tempDirectory atomic.Value // holds the string passed to SetTempDirectory
}

// New returns a Cluster, which must be closed.
func New(options Options) *Cluster {
	c := &Cluster{options: options, site: sync.OnceValues(hadoopconf.Load), clients: map[string]*hbase.Client{}}
	c.rowLimiter = hbase.NewRowLimiter(options.MaxRate)
	if options.Site != nil {
		c.site = func() (hadoopconf.Config, error) { return *options.Site, nil }
	}
	c.tokens = cmp.Or(options.Tokens, credentials.GetEnvironmentSource())
	c.router = filesystems.NewRouter(vfs.Environment{
		Context: cmp.Or(options.Context, context.Background()),
		GetSite: c.Site, GetLogin: c.Login, Tokens: c.tokens, GetTempDirectory: c.getTempDirectory,
	})
	c.files = c.router
	if options.WrapFiles != nil {
		c.files = options.WrapFiles(c.router)
	}
	return c
}

// Options returns the argument of New.
func (c *Cluster) Options() Options { return c.options }

// Files returns the file system for local and hdfs:// paths.
func (c *Cluster) Files() vfs.FS { return c.files }

// Site returns the settings under HADOOP_CONF_DIR and HBASE_CONF_DIR.
func (c *Cluster) Site() (hadoopconf.Config, error) { return c.site() }

// IssueToken implements vfs.TokenFS.
func (c *Cluster) IssueToken(path, serverSystem string) (*vfs.Token, error) {
	return c.router.IssueToken(path, serverSystem)
}

// ResolveURL calls vfs.Router.ResolveURL.
func (c *Cluster) ResolveURL(url string) (string, error) { return c.router.ResolveURL(url) }

// SetTempDirectory sets the local directory for the file systems' temporary files.
func (c *Cluster) SetTempDirectory(directory string) { c.tempDirectory.Store(directory) }

func (c *Cluster) getTempDirectory() string {
	directory, _ := c.tempDirectory.Load().(string)
	return directory
}

// HBase returns the client of the job's own cluster.
func (c *Cluster) HBase(ctx context.Context) (*hbase.Client, error) { return c.HBaseAt(ctx, "") }

// HBaseAt returns the client of the cluster at the address zookeeper, or of the job's own cluster if that is empty.
func (c *Cluster) HBaseAt(ctx context.Context, zookeeper string) (*hbase.Client, error) {
	if zookeeper == "" {
		zookeeper = c.options.ZooKeeper
	}
	conf, err := c.Site()
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.clients[zookeeper] == nil {
		config := hbase.Config{
			Site:       conf,
			ZooKeeper:  zookeeper,
			OnRetry:    c.options.OnRetry,
			Dial:       c.options.Dial,
			RowLimiter: c.rowLimiter,
		}
		if err := c.configureHBaseLogin(&config); err != nil {
			return nil, err
		}
		client, err := hbase.Connect(ctx, config)
		if err != nil {
			return nil, err
		}
		c.clients[zookeeper] = client
	}
	return c.clients[zookeeper], nil
}

// RootDir returns HBase's root directory as a URL. It comes from the site files, or from the cluster if
// hbase.rootdir is unset or --zookeeper may name a different cluster.
func (c *Cluster) RootDir(ctx context.Context) (string, error) {
	conf, err := c.Site()
	if err != nil {
		return "", err
	}
	c.mu.Lock()
	root := c.rootDir
	c.mu.Unlock()
	if root != "" {
		return root, nil
	}
	root = conf.Get("hbase.rootdir")
	if root == "" || c.options.ZooKeeper != "" {
		client, err := c.HBase(ctx)
		if err != nil {
			return "", err
		}
		if reportedRoot, err := client.FindRootDir(ctx); err == nil {
			root = reportedRoot
		} else if root == "" {
			return "", diag.Errorf("hbase.rootdir is not set, and the cluster did not return it: %w", err).
				WithHint("set HBASE_CONF_DIR to a directory whose hbase-site.xml has hbase.rootdir")
		}
	}
	fileSystem, rest := vfs.Split(root)
	if fileSystem == "" || fileSystem == "hdfs://" {
		fileSystem = vfs.GetDefaultFS(conf)
	}
	resolved, err := c.ResolveURL(fileSystem + path.Clean("/"+rest))
	if err != nil {
		return "", fmt.Errorf("hbase.rootdir: %w", err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.rootDir = resolved
	return c.rootDir, nil
}

// ZstdFraming reports whether the site's servers read ZSTD blocks as a bare stream instead of Hadoop's chunks. isKnown
// is false unless the site files name the codec; client configurations often omit it.
func (c *Cluster) ZstdFraming() (bare, isKnown bool) {
	conf, _ := c.Site()
	codec := conf.Get("hbase.io.compress.zstd.codec")
	bare = codec == "org.apache.hadoop.io.compress.ZStandardCodec"
	return bare, bare || strings.HasPrefix(codec, "org.apache.hadoop.hbase.io.compress.")
}

// Close closes all connections.
func (c *Cluster) Close() {
	c.router.Close()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, client := range c.clients {
		client.Close()
	}
	clear(c.clients)
	c.loginMu.Lock()
	defer c.loginMu.Unlock()
	c.login.Close()
	c.login = nil
}
