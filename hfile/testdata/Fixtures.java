import static org.apache.hadoop.hbase.util.Bytes.*;

import java.io.PrintStream;
import java.util.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.*;
import org.apache.hadoop.hbase.*;
import org.apache.hadoop.hbase.io.compress.Compression;
import org.apache.hadoop.hbase.io.encoding.DataBlockEncoding;
import org.apache.hadoop.hbase.io.hfile.*;
import org.apache.hadoop.hbase.regionserver.*;
import org.apache.hadoop.hbase.util.ChecksumType;

/**
 * Writes the fixtures with HBase's own writer. In this directory, run:
 *
 * <pre>../../engine/lab/lab java Fixtures.java</pre>
 */
public class Fixtures {
  static final Configuration conf = HBaseConfiguration.create();

  public static void main(String[] args) throws Exception {
    conf.setInt("hfile.index.block.max.size", 64);
    conf.setInt("hfile.index.block.min.entries", 2);
    conf.setInt("io.storefile.bloom.block.size", 128);
    conf.setInt("RowPrefixBloomFilter.prefix_length", 3);
    conf.set("hbase.io.compress.zstd.codec", "org.apache.hadoop.hbase.io.compress.zstd.ZstdCodec");

    TreeSet<KeyValue> cells = cells();
    try (PrintStream out = new PrintStream("cells.tsv")) {
      for (KeyValue c : cells) {
        out.println(String.join("\t", toStringBinary(CellUtil.cloneRow(c)), toStringBinary(CellUtil.cloneQualifier(c)),
            "" + c.getTimestamp(), "" + c.getTypeByte(), "" + c.getSequenceId(), toStringBinary(CellUtil.cloneValue(c)),
            toHex(PrivateCellUtil.cloneTags(c))));
      }
    }
    write("NONE", "NONE", "ROW", "CRC32", 512, cells);
    write("GZ", "PREFIX", "ROWCOL", "CRC32C", 2048, cells);
    write("SNAPPY", "DIFF", "ROWPREFIX_FIXED_LENGTH", "CRC32C", 2048, cells);
    write("LZ4", "ROW_INDEX_V1", "NONE", "NULL", 2048, cells);
    write("ZSTD", "FAST_DIFF", "ROW", "CRC32C", 65536, cells); // one block, which overflows the dictionary of tags
    write("SNAPPY", "FAST_DIFF", "ROW", "CRC32C", 65536, Set.of());
  }

  static TreeSet<KeyValue> cells() {
    Random random = new Random(1);
    TreeSet<KeyValue> cells = new TreeSet<>(CellComparator.getInstance());
    KeyValue.Type[] markers = {KeyValue.Type.Delete, KeyValue.Type.DeleteColumn, KeyValue.Type.DeleteFamily, KeyValue.Type.DeleteFamilyVersion};
    for (int i = 0; i < 320; i++) {
      int pick = random.nextInt(24);
      byte[] row = add(toBytes("r" + random.nextInt(50) * 37), new byte[] {(byte) (0xFD + random.nextInt(2))});
      List<Tag> tags = new ArrayList<>();
      for (int n = random.nextInt(3); n > 0; n--) tags.add(new ArrayBackedTag((byte) 70, toBytes((short) random.nextInt(220))));
      KeyValue cell = new KeyValue(row, toBytes("fam"), toBytes(pick == 2 || pick == 3 ? "" : "qqq".substring(random.nextInt(4))),
          i % 9 == 0 ? random.nextInt(999) : 1700000000000L + random.nextInt(999), pick < 4 ? markers[pick] : KeyValue.Type.Put,
          toBytes(pick < 4 ? "" : "v" + random.nextInt(i % 2 == 0 ? 2 : 9999)), tags);
      cell.setSequenceId(random.nextInt(1 << random.nextInt(20)));
      cells.add(cell);
    }
    return cells;
  }

  static void write(String codec, String encoding, String bloom, String checksum, int blockSize, Set<KeyValue> cells) throws Exception {
    HFileContext context = new HFileContextBuilder().withCompression(Compression.Algorithm.valueOf(codec))
        .withDataBlockEncoding(DataBlockEncoding.valueOf(encoding)).withChecksumType(ChecksumType.valueOf(checksum))
        .withBytesPerCheckSum(512).withBlockSize(blockSize).withIncludesTags(true).withCompressTags(true).withIncludesMvcc(true).build();
    String name = cells.isEmpty() ? "empty.hfile" : (codec + "-" + encoding + ".hfile").toLowerCase();
    StoreFileWriter writer = new StoreFileWriter.Builder(conf, CacheConfig.DISABLED, FileSystem.getLocal(conf).getRaw())
        .withFilePath(new Path("./" + name)).withBloomType(BloomType.valueOf(bloom)).withFileContext(context).build();
    for (KeyValue cell : cells) writer.append(cell);
    writer.appendMetadata(1 << 20, false);
    writer.close();
  }
}
