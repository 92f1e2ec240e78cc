package hdfs

import (
	"io"
	"io/fs"

	"github.com/colinmarc/hdfs/v2"

	"github.com/hferry/hferry/lua/diag"
)

// StatCurrent implements vfs.RemoteReader. It fails if the DataNodes hold more bytes than the
// status reports: the NameNode learns the length of an unclosed file's last block only when the file is closed.
func (r fileReader) StatCurrent() (fs.FileInfo, error) {
	var visibleSize int64
	info, err := callNameNode(r.streams.system, func(c *hdfs.Client) (fs.FileInfo, error) {
		file, err := c.Open(r.streams.name)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		visibleSize, err = file.Seek(0, io.SeekEnd)
		return file.Stat(), err
	})
	if err == nil && visibleSize != info.Size() {
		const format = "the file is not closed: it has %d bytes, but the NameNode reports %d"
		return nil, diag.Errorf(format, visibleSize, info.Size()).
			WithHint("wait for its writer; if the writer has crashed, run `hdfs debug recoverLease -path FILE`")
	}
	return info, err
}
