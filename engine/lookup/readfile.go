package lookup

import (
	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/engine/source/file"
	"github.com/hferry/hferry/lua/diag"
)

// maxFileBytes is the largest schema that ReadFile reads.
const maxFileBytes = 16 << 20

// ReadFile implements stdlib.Host. Like a lookup, the file is in the job's fingerprint and reaches YARN tasks.
func (c *Cache) ReadFile(path string) (string, error) {
	return loadOnce(c, c.files, path, func() (string, error) {
		if path == file.Stdin || !c.inputs.FindProvider(path).IsFiles() {
			return "", diag.Errorf("a schema can't be read from %s", path).WithHint("name a file")
		}
		options := source.Options{Format: "lines"} // planning this format opens no file
		splits, err := c.planInput(path, options.Input)
		if err != nil {
			return "", err
		}
		if len(splits) != 1 {
			return "", diag.Errorf("%s matches %d files", path, len(splits)).WithHint("name one file")
		}
		c.recordSplits(splits)
		contents, err := file.New(c.inputs.Files(), nil, options).ReadAll(c.ctx, splits[0], maxFileBytes)
		c.size.Add(int64(len(contents)))
		return string(contents), err
	})
}
