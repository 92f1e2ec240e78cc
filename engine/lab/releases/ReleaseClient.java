import java.io.*;
import java.nio.file.*;
import java.util.*;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.*;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.quotas.*;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.hbase.util.VersionInfo;

/** Table commands that use the Java client of the release on the classpath, as the reference for hferry's results. */
class ReleaseClient {
  static final int WRITES_PER_SECOND = 1000;

  final Configuration conf;
  final Connection connection;
  final Admin admin;

  ReleaseClient(Configuration conf) throws IOException {
    this.conf = conf;
    connection = ConnectionFactory.createConnection(conf);
    admin = connection.getAdmin();
  }

  /** args holds the command, the table name and the command's arguments. */
  void executeCommand(String[] args, PrintWriter output) throws Exception {
    TableName name = TableName.valueOf(args[1]);
    switch (args[0]) {
      case "create" -> createTable(name, Arrays.copyOfRange(args, 2, args.length));
      case "put" -> putCells(name, args[2]);
      case "dump" -> printCells(name, output);
      case "get" -> printRow(connection.getTable(name).get(new Get(Bytes.toBytes(args[2]))), output);
      case "describe" -> output.println(getDescriptor(name));
      case "count-regions" -> output.println(connection.getRegionLocator(name).getStartKeys().length);
      case "snapshot" -> admin.snapshot(args[2], name);
      case "throttle" -> throttleWrites(name);
      default -> throw new IllegalArgumentException("unknown command " + args[0]);
    }
  }

  static boolean isHBase1() {
    return VersionInfo.getVersion().startsWith("1.");
  }

  Object getDescriptor(TableName name) throws Exception {
    return Admin.class.getMethod(isHBase1() ? "getTableDescriptor" : "getDescriptor", TableName.class)
        .invoke(admin, name);
  }

  /** Creates a table with the family "f". It uses reflection, because HBase 1 and 3 share no descriptor class. */
  void createTable(TableName name, String[] splitKeys) throws Exception {
    String prefix = "org.apache.hadoop.hbase.";
    Class<?> tableType = Class.forName(prefix + (isHBase1() ? "HTableDescriptor" : "client.TableDescriptor"));
    Object descriptor;
    if (isHBase1()) {
      Class<?> familyType = Class.forName(prefix + "HColumnDescriptor");
      Object family = familyType.getConstructor(String.class).newInstance("f");
      descriptor = tableType.getConstructor(TableName.class).newInstance(name);
      tableType.getMethod("addFamily", familyType).invoke(descriptor, family);
    } else {
      Class<?> familyType = Class.forName(prefix + "client.ColumnFamilyDescriptor");
      Class<?> builderType = Class.forName(tableType.getName() + "Builder");
      Object family = Class.forName(familyType.getName() + "Builder").getMethod("of", String.class).invoke(null, "f");
      Object builder = builderType.getMethod("newBuilder", TableName.class).invoke(null, name);
      builderType.getMethod("setColumnFamily", familyType).invoke(builder, family);
      descriptor = builderType.getMethod("build").invoke(builder);
    }
    if (splitKeys.length == 0) {
      Admin.class.getMethod("createTable", tableType).invoke(admin, descriptor);
      return;
    }
    Admin.class.getMethod("createTable", tableType, byte[][].class)
        .invoke(admin, descriptor, Bytes.toByteArrays(splitKeys));
  }

  /** Writes the cells of the file at path, which has the format of printRow. */
  void putCells(TableName name, String path) throws IOException {
    List<Put> puts = new ArrayList<>();
    for (String line : Files.readAllLines(Paths.get(path))) {
      String[] fields = line.split("\t");
      String[] column = fields[1].split(":");
      puts.add(new Put(Bytes.toBytesBinary(fields[0]))
          .addColumn(Bytes.toBytes(column[0]), Bytes.toBytesBinary(column[1]), Bytes.toBytesBinary(fields[2])));
    }
    connection.getTable(name).put(puts);
  }

  void printCells(TableName name, PrintWriter output) throws IOException {
    try (ResultScanner scanner = connection.getTable(name).getScanner(new Scan().setCaching(1000))) {
      for (Result row : scanner) printRow(row, output);
    }
  }

  /** Prints one cell per line, in the format of hferry scan. */
  static void printRow(Result row, PrintWriter output) {
    if (row.isEmpty()) return;
    for (Cell cell : row.rawCells()) {
      output.println(Bytes.toStringBinary(CellUtil.cloneRow(cell))
          + "\t" + Bytes.toStringBinary(CellUtil.cloneFamily(cell))
          + ":" + Bytes.toStringBinary(CellUtil.cloneQualifier(cell))
          + "\t" + Bytes.toStringBinary(CellUtil.cloneValue(cell)));
    }
  }

  /** Sets the throttle, and returns after a region server has enforced it. Servers load quotas asynchronously. */
  void throttleWrites(TableName name) throws Exception {
    admin.setQuota(
        QuotaSettingsFactory.throttleTable(name, ThrottleType.WRITE_NUMBER, WRITES_PER_SECOND, TimeUnit.SECONDS));
    Configuration probeConf = new Configuration(conf);
    probeConf.setInt("hbase.client.retries.number", 1);
    try (Connection probe = ConnectionFactory.createConnection(probeConf)) {
      for (int attempt = 0; attempt < 60; attempt++) {
        List<Delete> deletes = new ArrayList<>();
        for (int i = 0; i < 2 * WRITES_PER_SECOND; i++) deletes.add(new Delete(Bytes.toBytes("probe" + i)));
        try {
          probe.getTable(name).delete(deletes);
        } catch (IOException e) {
          StringWriter trace = new StringWriter();
          e.printStackTrace(new PrintWriter(trace));
          if (trace.toString().contains("ThrottlingException")) return;
          throw e;
        }
        Thread.sleep(500);
      }
    }
    throw new IOException("no region server enforces the throttle of " + name);
  }
}
