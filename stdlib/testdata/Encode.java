import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.math.BigDecimal;
import java.util.Arrays;
import java.util.zip.CRC32;
import org.apache.hadoop.hbase.util.ByteArrayHashKey;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.hbase.util.MurmurHash3;

/** For each line of a function's name and its argument in hex, prints what HBase or Java makes of it. */
public class Encode {
  public static void main(String[] args) throws Exception {
    BufferedReader in = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = in.readLine()) != null; ) {
      String[] parts = line.split(" ", -1);
      Object result = apply(parts[0], Bytes.fromHex(parts[1]));
      System.out.println(Bytes.toHex(result instanceof byte[] b ? b : Bytes.toBytes(result.toString())));
    }
  }

  static Object apply(String name, byte[] bytes) {
    String text = Bytes.toString(bytes);
    return switch (name) {
      case "bytes.long" -> Bytes.toBytes(Long.parseLong(text));
      case "bytes.int" -> Bytes.toBytes(Integer.parseInt(text));
      case "bytes.short" -> Bytes.toBytes(Short.parseShort(text));
      case "bytes.float" -> Bytes.toBytes(Float.parseFloat(text));
      case "bytes.double" -> Bytes.toBytes(Double.parseDouble(text));
      case "bytes.bool" -> Bytes.toBytes(Boolean.parseBoolean(text));
      case "bytes.decimal" -> Bytes.toBytes(new BigDecimal(text));
      case "bytes.to_long" -> Bytes.toLong(bytes);
      case "bytes.to_int" -> Bytes.toInt(bytes);
      case "bytes.to_short" -> Bytes.toShort(bytes);
      case "bytes.to_bool" -> Bytes.toBoolean(bytes);
      case "bytes.to_decimal" -> Bytes.toBigDecimal(bytes).toPlainString();
      case "bytes.escape" -> Bytes.toStringBinary(bytes);
      case "hash.java_string" -> text.hashCode();
      case "hash.murmur3" -> MurmurHash3.getInstance().hash(new ByteArrayHashKey(bytes, 0, bytes.length), 0);
      case "hash.crc32" -> {
        CRC32 crc = new CRC32();
        crc.update(bytes);
        yield crc.getValue();
      }
      case "salt" -> Bytes.add(new byte[] {(byte) Math.abs(Arrays.hashCode(bytes) % 251)}, bytes);
      case "rowkey.reverse_time" -> Long.MAX_VALUE - Long.parseLong(text);
      case "text.upper" -> text.toUpperCase(java.util.Locale.ROOT);
      default -> throw new IllegalArgumentException(name);
    };
  }
}
