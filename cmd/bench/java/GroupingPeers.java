import java.io.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hbase.*;
import org.apache.hadoop.hbase.io.ImmutableBytesWritable;
import org.apache.hadoop.hbase.mapreduce.HFileOutputFormat2;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.io.*;
import org.apache.hadoop.mapreduce.*;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.util.GenericOptionsParser;

/**
 * aggregate.lua and join.lua in MapReduce. Each is a single job whose shuffle key is the row key, so its reducers write
 * Snappy HFiles for nine regions with no second sort. Arguments: -D options, job name, output directory, input files.
 */
public class GroupingPeers {
  static final byte[] FAMILY = Bytes.toBytes("info");
  static final long TIMESTAMP = System.currentTimeMillis();

  public static void main(String[] allArgs) throws Exception {
    Configuration conf = HBaseConfiguration.create();
    conf.set("fs.defaultFS", "file:///");
    conf.set("hbase.io.compress.snappy.codec", "org.apache.hadoop.hbase.io.compress.aircompressor.SnappyCodec");
    conf.set("hbase.mapreduce.hfileoutputformat.table.name", "target");
    conf.set("hbase.mapreduce.hfileoutputformat.compression", "snappy");
    conf.set("hbase.hfileoutputformat.families.bloomtype", "target%3Binfo=ROW");
    conf.setBoolean(HFileOutputFormat2.LOCALITY_SENSITIVE_CONF_KEY, false);
    String[] args = new GenericOptionsParser(conf, allArgs).getRemainingArgs();

    Job job = Job.getInstance(conf);
    job.setMapOutputKeyClass(Text.class);
    job.setPartitionerClass(RegionPartitioner.class);
    job.setNumReduceTasks(9);
    job.setOutputFormatClass(HFileOutputFormat2.class);
    FileOutputFormat.setOutputPath(job, new Path(args[1]));
    for (int i = 2; i < args.length; i++) FileInputFormat.addInputPath(job, new Path(args[i]));
    switch (args[0]) {
      case "aggregate" -> {
        job.setMapperClass(AggregateMapper.class);
        job.setMapOutputValueClass(Totals.class);
        job.setCombinerClass(AggregateCombiner.class);
        job.setReducerClass(AggregateReducer.class);
      }
      case "join" -> {
        job.setMapperClass(JoinMapper.class);
        job.setMapOutputValueClass(Text.class);
        job.setReducerClass(JoinReducer.class);
      }
      default -> throw new IllegalArgumentException("unknown job " + args[0]);
    }
    System.exit(job.waitForCompletion(false) ? 0 : 1);
  }

  /** Returns the index of the first separator in line at or after start, or the length of line. */
  static int findSeparator(Text line, int start, char separator) {
    byte[] bytes = line.getBytes();
    int index = start;
    while (index < line.getLength() && bytes[index] != separator) index++;
    return index;
  }

  /** The split keys are the digits 2 to 9. */
  public static class RegionPartitioner extends Partitioner<Text, Writable> {
    @Override public int getPartition(Text key, Writable value, int partitionCount) {
      return key.getBytes()[0] - '1';
    }
  }

  abstract static class CellReducer<V> extends Reducer<Text, V, ImmutableBytesWritable, Cell> {
    final ImmutableBytesWritable outputKey = new ImmutableBytesWritable();

    void writeCell(Context context, byte[] row, byte[] qualifier, byte[] value)
        throws IOException, InterruptedException {
      outputKey.set(row);
      context.write(outputKey, new KeyValue(row, FAMILY, qualifier, TIMESTAMP, value));
    }
  }

  public static class Totals implements Writable {
    long rowCount;
    long sum;

    void setToSum(Iterable<Totals> values) {
      rowCount = 0;
      sum = 0;
      for (Totals value : values) {
        rowCount += value.rowCount;
        sum += value.sum;
      }
    }

    @Override public void write(DataOutput out) throws IOException {
      out.writeLong(rowCount);
      out.writeLong(sum);
    }

    @Override public void readFields(DataInput in) throws IOException {
      rowCount = in.readLong();
      sum = in.readLong();
    }
  }

  public static class AggregateMapper extends Mapper<LongWritable, Text, Text, Totals> {
    final Text category = new Text();
    final Totals totals = new Totals();

    @Override protected void map(LongWritable offset, Text line, Context context)
        throws IOException, InterruptedException {
      int itemStart = findSeparator(line, findSeparator(line, 0, ' ') + 1, ' ') + 1;
      int itemEnd = findSeparator(line, itemStart, ' ');
      int categoryStart = findSeparator(line, itemEnd + 1, ' ') + 1;
      category.set(line.getBytes(), categoryStart, findSeparator(line, categoryStart, ' ') - categoryStart);
      totals.rowCount = 1;
      totals.sum = 0;
      for (int i = itemStart; i < itemEnd; i++) totals.sum = totals.sum * 10 + line.getBytes()[i] - '0';
      context.write(category, totals);
    }
  }

  public static class AggregateCombiner extends Reducer<Text, Totals, Text, Totals> {
    final Totals totals = new Totals();

    @Override protected void reduce(Text category, Iterable<Totals> values, Context context)
        throws IOException, InterruptedException {
      totals.setToSum(values);
      context.write(category, totals);
    }
  }

  public static class AggregateReducer extends CellReducer<Totals> {
    static final byte[] COUNT = Bytes.toBytes("count");
    static final byte[] SUM = Bytes.toBytes("sum");
    final Totals totals = new Totals();

    @Override protected void reduce(Text category, Iterable<Totals> values, Context context)
        throws IOException, InterruptedException {
      totals.setToSum(values);
      byte[] row = category.copyBytes();
      writeCell(context, row, COUNT, Bytes.toBytes(Long.toString(totals.rowCount)));
      writeCell(context, row, SUM, Bytes.toBytes(Long.toString(totals.sum)));
    }
  }

  /** Writes a customer under the key CUSTOMER, and a sale under CUSTOMER|ID, which sorts after it. */
  public static class JoinMapper extends Mapper<LongWritable, Text, Text, Text> {
    final Text key = new Text();
    final Text value = new Text();

    @Override protected void map(LongWritable offset, Text line, Context context)
        throws IOException, InterruptedException {
      int keyEnd = findSeparator(line, 0, '\t');
      int idEnd = findSeparator(line, keyEnd + 1, '\t');
      boolean isSale = idEnd < line.getLength();
      if (isSale) {
        line.getBytes()[keyEnd] = '|';
        keyEnd = idEnd;
      }
      key.set(line.getBytes(), 0, keyEnd);
      value.set(line.getBytes(), keyEnd + 1, line.getLength() - keyEnd - 1);
      context.write(key, value);
    }
  }

  public static class JoinReducer extends CellReducer<Text> {
    static final byte[] AMOUNT = Bytes.toBytes("amount");
    static final byte[] NAME = Bytes.toBytes("name");
    byte[] customerName;

    @Override protected void reduce(Text key, Iterable<Text> values, Context context)
        throws IOException, InterruptedException {
      byte[] value = values.iterator().next().copyBytes();
      boolean isCustomer = findSeparator(key, 0, '|') == key.getLength();
      if (isCustomer) {
        customerName = value;
        return;
      }
      byte[] row = key.copyBytes();
      writeCell(context, row, AMOUNT, value);
      writeCell(context, row, NAME, customerName);
    }
  }
}
