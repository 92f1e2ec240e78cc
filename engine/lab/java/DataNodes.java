import java.util.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.server.datanode.DataNode;

/** Starts, kills and restarts the lab's DataNodes. The NameNode lists a killed one as live for ten minutes. */
class DataNodes {
  static final List<Configuration> configurations = new ArrayList<>();
  static final List<DataNode> nodes = new ArrayList<>();

  /** The settings of --datanodes. WALs are local: repeated kills would empty their pipelines and abort HBase. */
  static List<String> getSettings(String home) {
    return List.of(
        "hbase.wal.dir=file://" + home + "/data/wal",
        "hbase.unsafe.stream.capability.enforce=false",
        "dfs.replication=3",
        "dfs.blocksize=1048576",
        "dfs.heartbeat.interval=1",
        "dfs.namenode.redundancy.considerLoad=false",
        "dfs.client.block.write.replace-datanode-on-failure.best-effort=true",
        "dfs.client.write.exclude.nodes.cache.expiry.interval.millis=2000");
  }

  static void startAll(Configuration base, String home, int count) throws Exception {
    for (int index = 0; index < count; index++) {
      Configuration conf = new Configuration(base);
      if (index > 0) {
        conf.set("dfs.datanode.data.dir", home + "/data/datanode-" + index);
        conf.set("dfs.datanode.address", "127.0.0.1:0");
      }
      DataNode node = DataNode.createDataNode(null, conf);
      conf.set("dfs.datanode.address", "127.0.0.1:" + node.getXferPort());  // for a restart
      configurations.add(conf);
      nodes.add(node);
    }
    for (DataNode node : nodes) waitUntilRegistered(node);
  }

  /** Runs "kill-datanode INDEX" or "start-datanode INDEX". Neither fails if the node is in that state already. */
  static synchronized void runCommand(String home, List<String> args) throws Exception {
    int index = Integer.parseInt(args.get(1));
    DataNode node = nodes.get(index);
    if (args.get(0).equals("kill-datanode") && node != null) {
      nodes.set(index, null);
      node.shutdown();  // closes every socket mid-block, and notifies neither the clients nor the NameNode
    } else if (args.get(0).equals("start-datanode") && node == null) {
      Kerberos.runAs(home, "hdfs", () -> nodes.set(index, DataNode.createDataNode(null, configurations.get(index))));
      waitUntilRegistered(nodes.get(index));
    }
  }

  static void waitUntilRegistered(DataNode node) throws InterruptedException {
    while (!node.isDatanodeFullyStarted()) Thread.sleep(20);
  }
}
