import java.io.*;
import java.nio.file.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.LocalHBaseCluster;
import org.apache.hadoop.hbase.zookeeper.MiniZooKeeperCluster;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.server.datanode.DataNode;
import org.apache.hadoop.hdfs.server.namenode.NameNode;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;

/**
 * Runs HDFS, ZooKeeper, a master and two region servers in one JVM, in the working directory. It uses only the API
 * that HBase 1.7 to 3.0 share.
 *
 * <p>It prints "ready", then executes each line of stdin as a ReleaseClient command. The command's output goes to the
 * file "response", and its status, "ok" or the exception, is one line of stdout. The JVM halts at the end of stdin.
 */
public class ReleaseCluster {
  public static void main(String[] args) {
    PrintStream statusOutput = System.out;
    System.setOut(System.err); // NameNode.format prints to stdout
    try {
      ReleaseClient client = new ReleaseClient(startCluster());
      statusOutput.println("ready");
      serveCommands(client, statusOutput);
    } catch (Throwable e) {
      e.printStackTrace();
    }
    Runtime.getRuntime().halt(0); // the daemons' threads would keep the JVM alive
  }

  static Configuration startCluster() throws Exception {
    DefaultMetricsSystem.setMiniClusterMode(true);
    Configuration conf = HBaseConfiguration.create(new HdfsConfiguration());
    NameNode.format(conf);
    new NameNode(conf);
    DataNode.createDataNode(null, conf);
    MiniZooKeeperCluster zooKeeper = new MiniZooKeeperCluster(conf);
    zooKeeper.addClientPort(conf.getInt("hbase.zookeeper.property.clientPort", 0));
    zooKeeper.startup(new File("zookeeper"));
    LocalHBaseCluster cluster = new LocalHBaseCluster(conf, 1, 2);
    cluster.startup();
    while (cluster.getActiveMaster() == null || !cluster.getActiveMaster().isInitialized()) {
      Thread.sleep(100);
    }
    return conf;
  }

  static void serveCommands(ReleaseClient client, PrintStream statusOutput) throws IOException {
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    for (String line = input.readLine(); line != null; line = input.readLine()) {
      String status = "ok";
      try (PrintWriter response = new PrintWriter(Files.newBufferedWriter(Paths.get("response")))) {
        client.executeCommand(line.split(" "), response);
      } catch (Exception e) {
        e.printStackTrace();
        status = e.toString().replace('\n', ' ');
      }
      statusOutput.println(status);
    }
  }
}
