import java.io.*;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.stream.IntStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hbase.*;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.io.ImmutableBytesWritable;
import org.apache.hadoop.hbase.mapreduce.*;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.io.NullWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;

/** The jobs that hferry replaces, as a careful Java programmer would write them. Arguments: job, table, files. */
public class Peers {
  static final byte[] FAMILY = Bytes.toBytes("info");
  static final byte[][] COLUMNS =
      Bytes.toByteArrays(new String[] {"user", "item", "behavior", "category", "day", "city"});
  static final int CORES = Runtime.getRuntime().availableProcessors();

  public static void main(String[] args) throws Exception {
    Configuration conf = HBaseConfiguration.create();
    conf.set("mapreduce.framework.name", "local");
    conf.setInt("mapreduce.local.map.tasks.maximum", CORES);
    conf.setInt("mapreduce.client.completion.pollinterval", 100);
    Job job = Job.getInstance(conf);
    job.setNumReduceTasks(0);
    switch (args[0]) {
      case "mutate" -> mutate(conf, TableName.valueOf(args[1]), args[2]);
      case "scan" -> scan(conf, TableName.valueOf(args[1]), args[2]);
      case "get" -> get(conf, TableName.valueOf(args[1]), args[2], args[3]);
      case "export" -> {
        TableMapReduceUtil.initTableMapperJob(args[1], new Scan().setCacheBlocks(false), Export.class,
            NullWritable.class, Text.class, job, false);
        FileOutputFormat.setOutputPath(job, new Path("file://" + args[2]));
        System.exit(job.waitForCompletion(false) ? 0 : 1);
      }
      case "delete" -> {
        Scan scan = new Scan().setCacheBlocks(false).addColumn(FAMILY, COLUMNS[4]).addColumn(FAMILY, COLUMNS[5]);
        TableMapReduceUtil.initTableMapperJob(args[1], scan, Deleter.class, null, null, job, false);
        TableMapReduceUtil.initTableReducerJob(args[1], null, job, null, null, null, null, false);
        System.exit(job.waitForCompletion(false) ? 0 : 1);
      }
      default -> throw new IllegalArgumentException(args[0]);
    }
    System.exit(0);
  }

  /** One BufferedMutator for each core. */
  static void mutate(Configuration conf, TableName table, String file) throws IOException {
    var lines = Files.readAllLines(Paths.get(file));
    Connection connection = ConnectionFactory.createConnection(conf);
    IntStream.range(0, CORES).parallel().forEach(part -> {
      try (BufferedMutator mutator = connection.getBufferedMutator(table)) {
        for (int i = part; i < lines.size(); i += CORES) {
          String[] fields = lines.get(i).split(" ", 7);
          Put put = new Put(Bytes.toBytes(fields[0]));
          for (int c = 0; c < COLUMNS.length; c++) put.addColumn(FAMILY, COLUMNS[c], Bytes.toBytes(fields[c + 1]));
          mutator.mutate(put);
        }
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    });
  }

  /** Writes one cell a line. The benchmark's bytes need no escapes. */
  static void scan(Configuration conf, TableName table, String file) throws IOException {
    try (OutputStream out = new BufferedOutputStream(new FileOutputStream(file), 1 << 20)) {
      var line = new org.apache.hadoop.hbase.io.ByteArrayOutputStream();
      for (Result row : ConnectionFactory.createConnection(conf).getTable(table)
          .getScanner(new Scan().setCacheBlocks(false))) {
        line.reset();
        for (Cell c : row.rawCells()) {
          line.write(c.getRowArray(), c.getRowOffset(), c.getRowLength());
          line.write('\t');
          line.write(c.getFamilyArray(), c.getFamilyOffset(), c.getFamilyLength());
          line.write(':');
          line.write(c.getQualifierArray(), c.getQualifierOffset(), c.getQualifierLength());
          line.write('\t');
          line.write(c.getValueArray(), c.getValueOffset(), c.getValueLength());
          line.write('\n');
        }
        out.write(line.getBuffer(), 0, line.size());
      }
    }
  }

  /** Writes the id and info:city of each input line's row. One thread for each core sends batches of 1,000 Gets. */
  static void get(Configuration conf, TableName name, String input, String output) throws IOException {
    final int batchSize = 1000;
    var lines = Files.readAllLines(Paths.get(input));
    String[] outputLines = new String[lines.size()];
    Connection connection = ConnectionFactory.createConnection(conf);
    IntStream.range(0, (lines.size() + batchSize - 1) / batchSize).parallel().forEach(batch -> {
      int start = batch * batchSize;
      var gets = new ArrayList<Get>();
      for (String line : lines.subList(start, Math.min(start + batchSize, lines.size()))) {
        gets.add(new Get(Bytes.toBytes(line.substring(0, line.indexOf(' ')))));
      }
      try (Table table = connection.getTable(name)) {
        Result[] rows = table.get(gets);
        for (int i = 0; i < rows.length; i++) {
          outputLines[start + i] =
              Bytes.toString(rows[i].getRow()) + '\t' + Bytes.toString(rows[i].getValue(FAMILY, COLUMNS[5]));
        }
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    });
    Files.write(Paths.get(output), Arrays.asList(outputLines));
  }

  public static class Export extends TableMapper<NullWritable, Text> {
    final Text line = new Text();
    final byte[] tab = {'\t'};

    @Override protected void map(ImmutableBytesWritable key, Result row,
        Context context) throws IOException, InterruptedException {
      line.set(row.getRow());
      for (Cell c : row.rawCells()) {
        line.append(tab, 0, 1);
        line.append(c.getValueArray(), c.getValueOffset(), c.getValueLength());
      }
      context.write(NullWritable.get(), line);
    }
  }

  public static class Deleter extends TableMapper<ImmutableBytesWritable, Delete> {
    @Override protected void map(ImmutableBytesWritable key, Result row,
        Context context) throws IOException, InterruptedException {
      Delete delete = new Delete(row.getRow());
      for (Cell c : row.rawCells()) delete.addColumns(FAMILY, CellUtil.cloneQualifier(c));
      context.write(key, delete);
    }
  }
}
