import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.FileInputStream;
import java.io.InputStreamReader;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.math.RoundingMode;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.generic.GenericFixed;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.io.EncoderFactory;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.io.DataOutputBuffer;
import org.apache.hadoop.io.WritableUtils;
import org.apache.hbase.thirdparty.com.google.protobuf.CodedOutputStream;
import org.apache.hbase.thirdparty.com.google.protobuf.DescriptorProtos.FileDescriptorSet;
import org.apache.hbase.thirdparty.com.google.protobuf.Descriptors.FileDescriptor;
import org.apache.hbase.thirdparty.com.google.protobuf.DynamicMessage;
import org.apache.hbase.thirdparty.com.google.protobuf.TextFormat;

/** Prints one line of results for each input line, which is an operation and its arguments. */
public class ReadCells {
  public static void main(String[] args) throws Exception {
    BufferedReader in = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = in.readLine()) != null; ) {
      String[] words = line.split(" ");
      System.out.println(switch (words[0]) {
        case "avro" -> readAvro(Bytes.fromHex(words[1]));
        case "protobuf" -> readProtobuf(Bytes.fromHex(words[1]));
        case "varints" -> encodeVarints(Long.parseLong(words[1]));
        default -> computeDecimals(new BigDecimal(words[1]), new BigDecimal(words[2]), Integer.parseInt(words[3]));
      });
    }
  }

  /** Returns the fields of an order, a tab, and Java's encoding of it. */
  static String readAvro(byte[] cell) throws Exception {
    Schema schema = new Schema.Parser().parse(new File("testdata/order.avsc"));
    GenericRecord order =
        new GenericDatumReader<GenericRecord>(schema).read(null, DecoderFactory.get().binaryDecoder(cell, null));
    List<String> fields = new ArrayList<>();
    for (Schema.Field field : schema.getFields()) {
      Object value = order.get(field.pos());
      if (value instanceof ByteBuffer unscaled) {
        value = new BigDecimal(new BigInteger(Bytes.getBytes(unscaled)), 2);
      } else if (value instanceof GenericFixed unscaled) {
        value = new BigDecimal(new BigInteger(unscaled.bytes()), 2);
      }
      fields.add(field.name() + "=" + value);
    }
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    new GenericDatumWriter<GenericRecord>(schema).write(order, EncoderFactory.get().directBinaryEncoder(out, null));
    return String.join(" ", fields) + "\t" + Bytes.toHex(out.toByteArray());
  }

  /** Returns the fields of an order, a tab, and Java's encoding of it. */
  static String readProtobuf(byte[] cell) throws Exception {
    var files = FileDescriptorSet.parseFrom(new FileInputStream("testdata/shop.desc"));
    FileDescriptor timestamp = FileDescriptor.buildFrom(files.getFile(0), new FileDescriptor[0]);
    FileDescriptor shop = FileDescriptor.buildFrom(files.getFile(1), new FileDescriptor[] {timestamp});
    DynamicMessage order = DynamicMessage.parseFrom(shop.findMessageTypeByName("Order"), cell);
    return TextFormat.printer().printToString(order).replaceAll("\\s+", " ").trim() + "\t" + Bytes.toHex(order.toByteArray());
  }

  static String encodeVarints(long n) throws Exception {
    DataOutputBuffer out = new DataOutputBuffer();
    WritableUtils.writeVLong(out, n);
    CodedOutputStream coded = CodedOutputStream.newInstance(out);
    coded.writeInt64NoTag(n);
    coded.writeSInt64NoTag(n);
    coded.flush();
    return Bytes.toHex(out.getData(), 0, out.getLength()) + " " + n + " " + n + " " + n;
  }

  static String computeDecimals(BigDecimal a, BigDecimal b, int scale) {
    List<BigDecimal> results = new ArrayList<>(List.of(a.add(b), a.subtract(b), a.multiply(b)));
    results.add(new BigDecimal(a.compareTo(b)));
    for (RoundingMode mode : RoundingMode.values()) {
      if (mode != RoundingMode.UNNECESSARY) {
        results.add(a.setScale(scale, mode));
        results.add(a.divide(b, scale, mode));
      }
    }
    String exactQuotient;
    try {
      exactQuotient = a.divide(b).toPlainString();
    } catch (ArithmeticException nonTerminating) {
      exactQuotient = "none";
    }
    return String.join(" ", results.stream().map(BigDecimal::toPlainString).toList()) + " " + exactQuotient;
  }
}
