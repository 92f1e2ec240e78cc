import java.io.*;
import java.nio.file.*;
import java.util.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hbase.*;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.zookeeper.MiniZooKeeperCluster;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.server.namenode.NameNode;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;

/** Runs a NameNode, a DataNode, ZooKeeper, an HBase master and two region servers in one JVM. */
public class Cluster {
  /** Arguments: home directory, first port, then the flags and key=value settings of README.md. */
  public static void main(String[] args) {
    try {
      runCluster(args);
    } catch (Throwable e) {
      e.printStackTrace();
      Runtime.getRuntime().halt(1);  // the daemons that started would keep the JVM alive
    }
  }

  static void runCluster(String[] args) throws Exception {
    String home = args[0], host = "127.0.0.1";
    int port = Integer.parseInt(args[1]);
    List<String> options = new ArrayList<>(Arrays.asList(args).subList(2, args.length));
    if (options.remove("--attached")) Control.haltAtEndOfInput(home);
    if (options.remove("--no-cluster")) Control.serve(home, null);
    boolean yarn = options.remove("--yarn"), kerberos = options.remove("--kerberos");
    boolean standalone = options.remove("--standalone"), ha = options.remove("--ha");
    List<String> settings = new ArrayList<>(getSettings(home, host, port));
    int dataNodeCount = options.remove("--datanodes") ? 4 : 1;
    if (dataNodeCount > 1) settings.addAll(DataNodes.getSettings(home));
    if (standalone) settings.addAll(getStandaloneSettings(home));
    if (ha) settings.addAll(getNameServiceSettings(host, port));
    if (yarn) settings.addAll(Yarn.getSettings(home, host, port));
    if (kerberos) settings.addAll(Kerberos.getSettings(home));
    if (options.remove("--tls")) settings.addAll(Tls.createStores(home));
    boolean quotas = options.remove("--quotas");
    if (quotas) settings.addAll(Quotas.getSettings());
    if (options.remove("--ranger")) settings.addAll(ExternalAuthorizer.getSettings());
    settings.addAll(options);
    writeSiteFiles(home, settings);

    if (kerberos) Kerberos.start(home, host, port + 8);
    DefaultMetricsSystem.setMiniClusterMode(true);
    Configuration conf = HBaseConfiguration.create(new HdfsConfiguration());
    if (!standalone) Kerberos.runAs(home, "hdfs", () -> {
      Configuration singleNameNodeConf = new Configuration(conf);
      singleNameNodeConf.unset("dfs.nameservices");
      singleNameNodeConf.set("fs.defaultFS", "hdfs://" + host + ":" + port);
      NameNode.format(singleNameNodeConf);
      new NameNode(singleNameNodeConf);
      DataNodes.startAll(singleNameNodeConf, home, dataNodeCount);
      createDirectories(singleNameNodeConf, kerberos);
      return null;
    });
    if (yarn) Yarn.start(home);
    MiniZooKeeperCluster zk = new MiniZooKeeperCluster(conf);
    zk.addClientPort(port + 1);
    zk.startup(new File(home, "data/zk"));
    LocalHBaseCluster cluster = new LocalHBaseCluster(conf, 1, 2);
    cluster.startup();
    while (cluster.getActiveMaster() == null || !cluster.getActiveMaster().isInitialized()) {
      Thread.sleep(100);
    }
    while (kerberos && !cluster.getActiveMaster().getTableStateManager()
        .isTableState(TableName.valueOf("hbase:acl"), TableState.State.ENABLED)) {
      Thread.sleep(100);
    }
    if (quotas) Faults.retry(() -> Quotas.checkInitialized(cluster));
    Control.serve(home, cluster);
  }

  /** HBase on the local disk, with no HDFS. */
  static List<String> getStandaloneSettings(String home) {
    return List.of("fs.defaultFS=file:///", "hbase.rootdir=file://" + home + "/data/root",
        "hbase.unsafe.stream.capability.enforce=false");
  }

  /** A name service of two NameNodes, of which the first is down. The running one is configured without HA. */
  static List<String> getNameServiceSettings(String host, int port) {
    return List.of(
        "fs.defaultFS=hdfs://lab",
        "hbase.rootdir=hdfs://lab/hbase",
        "dfs.nameservices=lab",
        "dfs.ha.namenodes.lab=down,up",
        "dfs.namenode.rpc-address.lab.down=" + host + ":" + (port + 9),
        "dfs.namenode.rpc-address.lab.up=" + host + ":" + port,
        "dfs.client.failover.proxy.provider.lab="
            + "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider");
  }

  static List<String> getSettings(String home, String host, int port) {
    String codecs = "org.apache.hadoop.hbase.io.compress.";
    return List.of(
        "fs.defaultFS=hdfs://" + host + ":" + port,
        "hadoop.tmp.dir=" + home + "/data",
        "dfs.replication=1",
        "dfs.namenode.http-address=" + host + ":0",
        "dfs.datanode.address=" + host + ":" + (port + 2),
        "dfs.datanode.ipc.address=" + host + ":0",
        "dfs.datanode.http.address=" + host + ":0",
        "dfs.datanode.hostname=localhost",
        "hbase.rootdir=hdfs://" + host + ":" + port + "/hbase",
        "hbase.cluster.distributed=true",
        "hbase.tmp.dir=" + home + "/data/hbase",
        "hbase.zookeeper.quorum=" + host,
        "hbase.zookeeper.property.clientPort=" + (port + 1),
        "hbase.master.hostname=localhost",
        "hbase.unsafe.regionserver.hostname=localhost",
        "hbase.master.ipc.address=" + host,
        "hbase.regionserver.ipc.address=" + host,
        "hbase.master.port=0",
        "hbase.regionserver.port=0",
        "hbase.master.info.port=-1",
        "hbase.regionserver.info.port=-1",
        "hbase.master.wait.on.regionservers.mintostart=2",
        "hbase.balancer.period=86400000",  // regions move only on a test's command
        "hbase.procedure.remote.dispatcher.delay.msec=10",
        "hbase.assignment.dispatch.wait.msec=10",
        "hbase.master.wait.on.regionservers.interval=100",
        "hbase.master.wait.on.regionservers.timeout=100",
        "hbase.regionserver.msginterval=1000",
        // Half the default fractions, since two region servers share one heap.
        "hfile.block.cache.size=0.2",
        "hbase.regionserver.global.memstore.size=0.2",
        "hbase.wal.provider=filesystem",
        "hbase.io.compress.snappy.codec=" + codecs + "aircompressor.SnappyCodec",
        "hbase.io.compress.zstd.codec=" + codecs + "zstd.ZstdCodec");
  }

  /** Creates the directories that an administrator would create on a new cluster. */
  static void createDirectories(Configuration conf, boolean kerberos) throws IOException {
    FileSystem fs = FileSystem.get(conf);
    FileSystem.mkdirs(fs, new Path("/tmp"), new FsPermission((short) 01777));
    if (!kerberos) return;
    for (Path dir : List.of(new Path("/hbase"), new Path("/user/etl"))) {
      fs.mkdirs(dir);
      fs.setOwner(dir, dir.getName(), dir.getName());
    }
  }

  /** Writes each setting into the file where a real cluster has it. The last value of a key wins. */
  static void writeSiteFiles(String home, List<String> settings) throws IOException {
    Map<String, Map<String, String>> files = new HashMap<>();
    for (String setting : settings) {
      String[] pair = setting.split("=", 2);
      if (pair.length < 2) throw new IllegalArgumentException("not KEY=VALUE: " + setting);
      String file = switch (pair[0].split("\\.")[0]) {
        case "fs", "hadoop" -> "core";
        case "dfs" -> "hdfs";
        case "yarn" -> "yarn";
        case "mapreduce" -> "mapred";
        default -> "hbase";
      };
      files.computeIfAbsent(file, f -> new LinkedHashMap<>()).put(pair[0], pair[1]);
    }
    for (var file : files.entrySet()) {
      StringBuilder xml = new StringBuilder("<?xml version=\"1.0\"?>\n<configuration>\n");
      file.getValue()
          .forEach((k, v) -> xml.append("  <property><name>" + k + "</name><value>" + v + "</value></property>\n"));
      Files.writeString(Paths.get(home, "conf", file.getKey() + "-site.xml"), xml + "</configuration>\n");
    }
  }
}
