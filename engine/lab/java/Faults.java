import java.io.IOException;
import java.util.*;
import java.util.concurrent.Callable;
import org.apache.hadoop.hbase.*;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.regionserver.*;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.hbase.util.JVMClusterUtil.RegionServerThread;

/** Injects region and server failures. Each operation is complete when its method returns. */
class Faults {
  final LocalHBaseCluster cluster;
  final Admin admin;

  Faults(LocalHBaseCluster cluster) throws IOException {
    this.cluster = cluster;
    this.admin = Commands.getConnection().getAdmin();
  }

  void splitRegion(TableName table, byte[] key) throws Exception {
    retry(() -> {
      RegionInfo region = locateRegion(table, key).getRegion();
      if (Bytes.equals(region.getStartKey(), key)) return null;
      compactRegions(table, false);
      return admin.splitRegionAsync(region.getRegionName(), key).get();
    });
  }

  /** Merges the region that holds the key with the next one. */
  void mergeRegions(TableName table, byte[] key) throws Exception {
    retry(() -> {
      compactRegions(table, false);
      admin.runCatalogJanitor();  // removes the parents of an earlier merge
      RegionInfo first = locateRegion(table, key).getRegion(), second = locateRegion(table, first.getEndKey())
          .getRegion();
      return admin.mergeRegionsAsync(new byte[][] {first.getRegionName(), second.getRegionName()}, false).get();
    });
  }

  void moveRegion(TableName table, byte[] key) throws Exception {
    retry(() -> {
      HRegionLocation from = locateRegion(table, key);
      ServerName to = listServers().stream().map(HRegionServer::getServerName)
          .filter(s -> !s.equals(from.getServerName())).findAny().orElseThrow();
      admin.move(from.getRegion().getEncodedNameAsBytes(), to);
      return null;
    });
  }

  /** Stops the server that holds the key. The master then reopens its regions asynchronously. */
  void stopServer(TableName table, byte[] key, boolean abort) throws Exception {
    ServerName name = locateRegion(table, key).getServerName();
    for (RegionServerThread thread : cluster.getLiveRegionServers()) {
      if (!thread.getRegionServer().getServerName().equals(name)) continue;
      if (abort) thread.getRegionServer().abort("lab stop-server --abort");
      else thread.getRegionServer().stop("lab stop-server");
      thread.join();
    }
  }

  /** Starts region servers until two are running, and waits until all regions are open. */
  void startServers() throws Exception {
    while (listServers().size() < 2) {
      RegionServerThread thread = cluster.addRegionServer();
      thread.start();
      thread.waitForServerOnline();
    }
    retry(() -> {
      var master = cluster.getActiveMaster();
      if (master.getServerManager().getOnlineServersList().size() != 2 || master.getServerManager()
          .areDeadServersInProgress()
          || master.getAssignmentManager()
              .hasRegionsInTransition()) throw new IOException("regions are still in transition");
      return null;
    });
  }

  /** Compacts all regions, or only those that refer to a parent's files and so cannot split or merge. */
  void compactRegions(TableName table, boolean all) throws IOException {
    for (HRegionServer server : listServers()) {
      for (HRegion region : server.getRegions(table)) {
        if (all || region.hasReferences()) region.compact(true);
        for (HStore store : region.getStores()) store.closeAndArchiveCompactedFiles();
      }
    }
  }

  List<HRegionServer> listServers() {
    return cluster.getLiveRegionServers().stream().map(RegionServerThread::getRegionServer).toList();
  }

  static HRegionLocation locateRegion(TableName table, byte[] key) throws IOException {
    return Commands.getConnection().getRegionLocator(table).getRegionLocation(key, true);
  }

  static void retry(Callable<?> action) throws Exception {
    for (long deadline = System.currentTimeMillis() + 60_000; ; Thread.sleep(100)) {
      try {
        action.call();
        return;
      } catch (Exception e) {
        if (e instanceof TableNotFoundException || System.currentTimeMillis() > deadline) throw e;
      }
    }
  }
}
