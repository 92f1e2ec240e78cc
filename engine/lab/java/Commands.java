import static org.apache.hadoop.hbase.util.Bytes.*;

import java.io.*;
import java.security.MessageDigest;
import java.util.*;
import java.util.regex.Pattern;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.*;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.hbase.*;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.fs.HFileSystem;
import org.apache.hadoop.hbase.io.hfile.*;
import org.apache.hadoop.hbase.regionserver.*;
import org.apache.hadoop.hbase.security.User;
import org.apache.hadoop.hbase.security.access.AccessChecker;
import org.apache.hadoop.hbase.security.access.Permission;
import org.apache.hadoop.hbase.security.access.UserPermission;
import org.apache.hadoop.security.UserGroupInformation;

/** Sets up tables and reads results back with HBase's own code. The commands are in README.md. */
public class Commands {
  static final Configuration conf = HBaseConfiguration.create();
  private static Connection sharedConnection;

  final List<String> flags = new ArrayList<>();
  final LocalHBaseCluster cluster;
  final String directory, input;
  final PrintStream out;
  MessageDigest digest;
  long cellCount;

  Commands(LocalHBaseCluster cluster, String directory, String input, PrintStream out) {
    this.cluster = cluster;
    this.directory = directory;
    this.input = input;
    this.out = out;
  }

  /** Checks HFiles when no lab is up. */
  public static void main(String[] argv) throws Exception {
    try (PrintStream out = new PrintStream(new BufferedOutputStream(System.out, 1 << 16))) {
      new Commands(null, System.getProperty("user.dir"), "", out).runCommand(Arrays.asList(argv));
    }
  }

  static synchronized Connection getConnection() throws IOException {
    if (sharedConnection == null) {
      Configuration fastRetryConf = new Configuration(conf);
      fastRetryConf.setInt("hbase.client.pause", 20);
      fastRetryConf.setInt("hbase.client.retries.number", 30);
      sharedConnection = ConnectionFactory.createConnection(fastRetryConf);
    }
    return sharedConnection;
  }

  void runCommand(List<String> argv) throws Exception {
    List<String> args = new ArrayList<>();
    for (String a : argv) (a.startsWith("--") ? flags : args).add(a);
    digest = flags.contains("--digest") ? MessageDigest.getInstance("SHA-256") : null;
    switch (args.get(0)) {
      case "hfile" -> {
        for (String path : args.subList(1, args.size())) {
          synchronized (HFile.class) {  // the count of checksum failures is global
            checkHFiles(path.matches("/.*|\\w+:/.*") ? new Path(path) : new Path(directory + "/" + path));
          }
        }
      }
      case "grant" -> grantPermissions(args.get(1), args.get(2), TableName.valueOf(args.get(3)));
      case "servers" -> {
        StringJoiner addresses = new StringJoiner(",")
            .add(cluster.getActiveMaster().getServerName().getAddress().toString());
        new Faults(cluster).listServers()
            .forEach(server -> addresses.add(server.getServerName().getAddress().toString()));
        out.println(addresses);
      }
      case "start-server" -> new Faults(cluster).startServers();
      default -> runTableCommand(args.get(0), TableName.valueOf(args.get(1)), args.subList(2, args.size()));
    }
    if (digest != null) out.println(cellCount + " cells " + toHex(digest.digest()));
  }

  void runTableCommand(String command, TableName name, List<String> args) throws Exception {
    Connection connection = getConnection();
    Admin admin = connection.getAdmin();
    connection.clearRegionLocationCache();
    switch (command) {
      case "create" -> createTable(admin, name, args);
      case "drop" -> dropTable(admin, name);
      case "put" -> putCells(connection, name);
      case "dump" -> {
        Scan scan = new Scan().setRaw(flags.contains("--raw")).setAllowPartialResults(true);
        if (flags.contains("--raw") || flags.contains("--versions")) scan.readAllVersions();
        for (Result row : connection.getTable(name).getScanner(scan)) {
          for (Cell cell : row.rawCells()) printCell(cell);
        }
      }
      case "get" -> {
        for (String key : args) {
          for (Cell cell : connection.getTable(name).get(new Get(toBytesBinary(key))).rawCells()) printCell(cell);
        }
      }
      case "regions" -> {
        for (byte[] start : connection.getRegionLocator(name).getStartKeys()) out.println(toStringBinary(start));
      }
      case "split" -> new Faults(cluster).splitRegion(name, toBytesBinary(args.get(0)));
      case "merge" -> new Faults(cluster).mergeRegions(name, toBytesBinary(args.get(0)));
      case "move" -> new Faults(cluster).moveRegion(name, toBytesBinary(args.get(0)));
      case "stop-server" -> new Faults(cluster).stopServer(name, toBytesBinary(args.get(0)), flags.contains("--abort"));
      case "throttle" -> Quotas.setThrottle(cluster, name, args.get(0), Long.parseLong(args.get(1)));
      case "space-quota" -> Quotas.setSpaceQuota(cluster, name, Long.parseLong(args.get(0)));
      case "disable" -> admin.disableTable(name);
      case "enable" -> admin.enableTable(name);
      case "clone" -> {
        dropTable(admin, name);
        admin.cloneSnapshot(args.get(0), name);
      }
      case "flush" -> admin.flush(name);
      case "compact" -> new Faults(cluster).compactRegions(name, true);
      case "snapshot" -> {
        admin.deleteSnapshots(Pattern.compile(Pattern.quote(args.get(0))));
        admin.snapshot(args.get(0), name);
      }
      case "describe" -> out.println(admin.getDescriptor(name));
      default -> throw new IllegalArgumentException("unknown command " + command);
    }
  }

  /** Replaces the permissions of user on the table. actions is a subset of the letters RWXCA. */
  void grantPermissions(String user, String actions, TableName name) throws Exception {
    Permission permission = Permission.newBuilder(name).withActionCodes(toBytes(actions)).build();
    getConnection().getAdmin().grant(new UserPermission(user, permission), false);
    // Each server is notified asynchronously through ZooKeeper.
    List<AccessChecker> checkers = new ArrayList<>(List.of(cluster.getActiveMaster().getAccessChecker()));
    cluster.getLiveRegionServers().forEach(thread -> checkers.add(thread.getRegionServer().getAccessChecker()));
    User grantee = User.create(UserGroupInformation.createRemoteUser(user));
    Faults.retry(() -> {
      for (AccessChecker checker : checkers) {
        for (Permission.Action action : Permission.Action.values()) {
          if (checker.getAuthManager().authorizeUserTable(grantee, name, action) != permission.implies(action)) {
            throw new IOException("a server still has another grant of " + action + " for " + user);
          }
        }
      }
      return null;
    });
  }

  static void dropTable(Admin admin, TableName name) throws IOException {
    if (!admin.tableExists(name)) return;
    if (admin.isTableEnabled(name)) admin.disableTable(name);
    admin.deleteTable(name);
  }

  void createTable(Admin admin, TableName name, List<String> families) throws IOException {
    String namespace = name.getNamespaceAsString();
    if (!Arrays.asList(admin.listNamespaces()).contains(namespace)) {
      admin.createNamespace(NamespaceDescriptor.create(namespace).build());
    }
    dropTable(admin, name);
    TableDescriptorBuilder table = TableDescriptorBuilder.newBuilder(name);
    for (String spec : families) {
      String[] parts = spec.split(",");
      ColumnFamilyDescriptorBuilder family = ColumnFamilyDescriptorBuilder.newBuilder(toBytes(parts[0]));
      for (int i = 1; i < parts.length; i++) family.setValue(parts[i].split("=")[0], parts[i].split("=")[1]);
      table.setColumnFamily(family.build());
    }
    for (String flag : flags) {
      if (flag.startsWith("--set=")) table.setValue(flag.split("=", 3)[1], flag.split("=", 3)[2]);
    }
    byte[][] splits = flags.stream().filter(f -> f.startsWith("--splits="))
        .flatMap(f -> Arrays.stream(f.substring(9).split(","))).map(k -> toBytesBinary(k)).toArray(byte[][]::new);
    if (splits.length == 0) admin.createTable(table.build());
    else admin.createTable(table.build(), splits);
  }

  /** Reads lines of row, family:qualifier, [timestamp,] value from standard input. */
  void putCells(Connection connection, TableName name) throws IOException {
    try (BufferedMutator mutator = connection.getBufferedMutator(name)) {
      BufferedReader in = new BufferedReader(new StringReader(input));
      for (String line; (line = in.readLine()) != null; ) {
        String[] f = line.split("\t", -1), column = f[1].split(":", 2);
        long ts = f.length > 3 ? Long.parseLong(f[2]) : HConstants.LATEST_TIMESTAMP;
        mutator.mutate(new Put(toBytesBinary(f[0]))
            .addColumn(toBytes(column[0]), toBytesBinary(column[1]), ts, toBytesBinary(f[f.length - 1])));
      }
    }
  }

  void checkHFiles(Path path) throws IOException {
    FileSystem fs = path.toUri().getScheme() == null ? FileSystem.getLocal(conf).getRaw() : path.getFileSystem(conf);
    FileStatus status = fs.getFileStatus(path);
    if (status.isFile()) {
      checkHFile(fs, status.getPath());
      return;
    }
    FileStatus[] children = fs.listStatus(path, p -> !p.getName().matches("[_.].*|recovered\\.edits"));
    Arrays.sort(children);
    for (FileStatus child : children) {
      if (child.isFile()) checkHFile(fs, child.getPath());
      else checkHFiles(path.toUri()
          .getScheme() == null ? new Path(child.getPath().toUri().getPath()) : child.getPath());
    }
  }

  /** Reads every cell, and fails on a wrong checksum, order, index, Bloom filter, time range or cell count. */
  void checkHFile(FileSystem fs, Path path) throws IOException {
    long failures = HFile.getChecksumFailuresCount();
    FileSystem checksummedFs = new HFileSystem(fs) {
      @Override public boolean useHBaseChecksum() { return true; }
    };
    HStoreFile file = new HStoreFile(checksummedFs, path, conf, CacheConfig.DISABLED, BloomType.ROW, true);
    file.initReader();
    StoreFileReader reader = file.getReader();
    HFile.Reader raw = reader.getHFileReader();
    HFileScanner scanner = raw.getScanner(conf, false, false), seeker = raw.getScanner(conf, false, true);
    Cell previous = null;
    long count = 0;
    for (boolean more = scanner.seekTo(); more; more = scanner.next(), count++) {
      KeyValue cell = KeyValueUtil.copyToNewKeyValue(scanner.getCell());
      cell.setSequenceId(0);
      require(previous == null || CellComparator.getInstance().compare(previous, cell) < 0, path, "out of order", cell);
      if (cell.getType() == Cell.Type.Put || cell.getType() == Cell.Type.Delete) {
        require(file.getMinimumTimestamp().orElse(0) <= cell.getTimestamp()
            && cell.getTimestamp() <= file.getMaximumTimestamp()
                .orElse(Long.MAX_VALUE), path, "outside TIMERANGE", cell);
      }
      if (count < 2000 || count % 997 == 0) {
        require(seeker.seekTo(cell) == 0, path, "not found through the index", cell);
        Get get = new Get(CellUtil.cloneRow(cell));
        boolean wholeFamily = cell.getType() == Cell.Type.DeleteFamily
            || cell.getType() == Cell.Type.DeleteFamilyVersion;
        if (wholeFamily) {
          require(reader.passesDeleteFamilyBloomFilter(get.getRow(), 0, get.getRow().length), path,
              "false negative in the delete Bloom filter", cell);
        } else if (reader.getBloomFilterType() == BloomType.ROWCOL) {
          require(reader.passesGeneralRowColBloomFilter(cell), path, "false negative in the Bloom filter", cell);
        }
        if (reader.getBloomFilterType() == BloomType.ROW) {
          require(passesRowBloom(reader, new Scan(get)), path, "false negative in the Bloom filter", cell);
        }
      }
      printCell(previous = cell);
    }
    require(count == raw.getEntries(), path, "the trailer counts " + raw.getEntries() + " cells, not " + count,
        previous);
    require(HFile.getChecksumFailuresCount() <= failures, path, "block checksum mismatch before", previous);
    file.closeStoreFile(false);
  }

  static boolean passesRowBloom(StoreFileReader reader, Scan scan) throws IOException {
    try {
      var method = StoreFileReader.class.getDeclaredMethod("passesBloomFilter", Scan.class, SortedSet.class);
      method.setAccessible(true);
      return (Boolean) method.invoke(reader, scan, null);
    } catch (ReflectiveOperationException e) {
      throw new IOException(e);
    }
  }

  static void require(boolean ok, Path path, String problem, Cell cell) throws IOException {
    if (!ok) throw new IOException(path + ": " + problem + ": " + cell);
  }

  void printCell(Cell cell) {
    StringBuilder line = new StringBuilder(toStringBinary(CellUtil.cloneRow(cell))).append('\t')
        .append(toStringBinary(CellUtil.cloneFamily(cell))).append(':')
            .append(toStringBinary(CellUtil.cloneQualifier(cell)));
    if (flags.contains("--ts")) line.append('\t').append(cell.getTimestamp());
    line.append('\t')
        .append(cell.getType() == Cell.Type.Put ? toStringBinary(CellUtil.cloneValue(cell))
            : "<" + cell.getType() + ">");
    cellCount++;
    if (digest == null) out.println(line);
    else digest.update(toBytes(line.append('\n').toString()));
  }
}
