import java.io.IOException;
import java.util.*;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.hbase.*;
import org.apache.hadoop.hbase.quotas.*;
import org.apache.hadoop.security.UserGroupInformation;

/** HBase's throttle and space quotas. Each command returns when all region servers enforce the quota. */
class Quotas {
  static List<String> getSettings() {
    List<String> settings = new ArrayList<>(List.of("hbase.quota.enabled=true", "hbase.quota.refresh.period=500"));
    for (String chore : List.of("regionserver.quotas.fs.utilization", "regionserver.quotas.region.size.reporting",
        "regionserver.quotas.policy.refresher", "master.quotas.observer")) {
      settings.add("hbase." + chore + ".chore.period=500");
      settings.add("hbase." + chore + ".chore.delay=500");
    }
    return settings;
  }

  /** Throws until the master has created the quota table, which it does after its own initialization. */
  static Void checkInitialized(LocalHBaseCluster cluster) throws IOException {
    MasterQuotaManager manager = cluster.getActiveMaster().getMasterQuotaManager();
    if (manager != null && manager.isQuotaInitialized()) return null;
    throw new IOException("the master's quota manager has not started");
  }

  /** Limits table to limit units of a ThrottleType per second, on each region server. */
  static void setThrottle(LocalHBaseCluster cluster, TableName table, String type, long limit) throws Exception {
    QuotaSettings quota =
        QuotaSettingsFactory.throttleTable(table, ThrottleType.valueOf(type), limit, TimeUnit.SECONDS);
    Commands.getConnection().getAdmin().setQuota(quota);
    UserGroupInformation user = UserGroupInformation.getCurrentUser();
    for (var thread : cluster.getLiveRegionServers()) {
      RegionServerRpcQuotaManager manager = thread.getRegionServer().getRegionServerRpcQuotaManager();
      Faults.retry(() -> {
        if (manager.getQuota(user, table, 0) instanceof DefaultOperationQuota) return null;
        throw new IOException("a server has not loaded the throttle of " + table);
      });
    }
  }

  /** Limits table to sizeBytes on HDFS, under the policy NO_INSERTS. */
  static void setSpaceQuota(LocalHBaseCluster cluster, TableName table, long sizeBytes) throws Exception {
    QuotaSettings quota = QuotaSettingsFactory.limitTableSpace(table, sizeBytes, SpaceViolationPolicy.NO_INSERTS);
    Commands.getConnection().getAdmin().setQuota(quota);
    for (var thread : cluster.getLiveRegionServers()) {
      RegionServerSpaceQuotaManager manager = thread.getRegionServer().getRegionServerSpaceQuotaManager();
      Faults.retry(() -> {
        SpaceQuotaSnapshot snapshot = manager.copyQuotaSnapshots().get(table);
        if (snapshot != null && snapshot.getLimit() == sizeBytes) return null;
        throw new IOException("a server has not loaded the space quota of " + table);
      });
    }
  }
}
