// Package filesystems is the registry of file systems. It is separate from package registry because targets and
// executors, which that imports, depend on it through package cluster.
package filesystems

import (
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/engine/vfs/hdfs"
	"github.com/hferry/hferry/engine/vfs/localfs"
)

var drivers = []vfs.Driver{
	localfs.Driver,
	hdfs.Driver,
}

// NewRouter returns a vfs.Router for all registered file systems.
func NewRouter(environment vfs.Environment) *vfs.Router { return vfs.NewRouter(drivers, environment) }
