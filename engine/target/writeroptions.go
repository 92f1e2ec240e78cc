package target

import (
	"fmt"

	"github.com/hferry/hferry/engine/cluster"
	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/progress"
	"github.com/hferry/hferry/hfile"
)

// ChooseWriterOptions returns the HFile settings of each family. It replaces an unsupported setting with one that every
// server reads; the next compaction applies the original.
func ChooseWriterOptions(
	c *cluster.Cluster,
	table *hbase.Table,
	observer progress.Observer,
) map[string]hfile.WriterOptions {
	isBareZstd, framingKnown := c.ZstdFraming()
	optionsByFamily := map[string]hfile.WriterOptions{}
	for _, family := range table.Families {
		options := hfile.WriterOptions{BlockSize: family.BlockSize, BareZstd: isBareZstd}
		logFallback := func(reason string) {
			observer.Log(
				fmt.Sprintf(
					"note: the files of family %q get GZ until its next compaction, as %s",
					family.Name,
					reason,
				),
			)
		}
		var err error
		if options.Codec, err = hfile.ParseCodec(family.Compression); err != nil {
			options.Codec = hfile.GZ
			logFallback("hferry can't write " + family.Compression)
		} else if options.Codec == hfile.Zstd && !framingKnown {
			options.Codec = hfile.GZ
			logFallback("HBase has two kinds of ZSTD, and hbase-site.xml does not name the servers' in " +
				"hbase.io.compress.zstd.codec")
		}
		if options.Encoding, err = hfile.ParseEncoding(family.Encoding); err != nil {
			options.Encoding = hfile.NoEncoding
		}
		if options.Bloom, err = hfile.ParseBloom(family.Bloom); err != nil {
			options.Bloom = hfile.NoBloom // the family's reads can't use a Bloom filter of another type
		}
		optionsByFamily[family.Name] = options
	}
	return optionsByFamily
}
