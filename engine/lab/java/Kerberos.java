import java.io.File;
import java.nio.file.*;
import java.security.PrivilegedExceptionAction;
import java.util.*;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.kerby.kerberos.kerb.client.KrbClient;
import org.apache.kerby.kerberos.kerb.server.SimpleKdcServer;

/** A KDC, and the settings that secure HDFS, HBase and YARN. HBase is not a superuser of HDFS. */
class Kerberos {
  static final String REALM = "LAB.TEST";

  static List<String> getSettings(String home) {
    String security = "org.apache.hadoop.hbase.security.", access = security + "access.AccessController";
    List<String> settings = new ArrayList<>(List.of(
        "hadoop.security.authentication=kerberos",
        "hadoop.security.authorization=true",
        "dfs.block.access.token.enable=true",
        "dfs.data.transfer.protection=authentication",
        "ignore.secure.ports.for.testing=true",  // otherwise the DataNode requires HTTPS
        "hbase.security.authentication=kerberos",
        "hbase.security.authorization=true",
        "hbase.coprocessor.master.classes=" + access,
        "hbase.coprocessor.regionserver.classes=" + access,
        "hbase.coprocessor.region.classes=" + access + "," + security + "token.TokenProvider"));
    for (String[] login : new String[][] {
        {"hdfs", "dfs.namenode.kerberos.principal", "dfs.namenode.keytab.file"},
        {"hdfs", "dfs.datanode.kerberos.principal", "dfs.datanode.keytab.file"},
        {"HTTP", "dfs.web.authentication.kerberos.principal", "dfs.web.authentication.kerberos.keytab"},
        {"hbase", "hbase.master.kerberos.principal", "hbase.master.keytab.file"},
        {"hbase", "hbase.regionserver.kerberos.principal", "hbase.regionserver.keytab.file"},
        // YARN and HBase both use the JVM's one login, so they share a principal.
        {"hbase", "yarn.resourcemanager.principal", "yarn.resourcemanager.keytab"},
        {"hbase", "yarn.nodemanager.principal", "yarn.nodemanager.keytab"},
        {"hbase", "mapreduce.jobhistory.principal", "mapreduce.jobhistory.keytab"}}) {
      settings.add(login[1] + "=" + getPrincipal(login[0]));
      settings.add(login[2] + "=" + getKeytabPath(home, login[0]));
    }
    return settings;
  }

  static void start(String home, String host, int port) throws Exception {
    SimpleKdcServer kdc = new SimpleKdcServer();
    kdc.setWorkDir(Files.createDirectories(Paths.get(home, "data/kdc")).toFile());
    kdc.setKdcRealm(REALM);
    kdc.setKdcHost(host);
    kdc.setKdcTcpPort(port);
    kdc.setAllowUdp(false);
    kdc.init();
    kdc.start();
    Files.createDirectories(Paths.get(home, "keytabs"));
    for (String user : List.of("hdfs", "hbase", "HTTP", "etl")) {
      kdc.createAndExportPrincipals(new File(getKeytabPath(home, user)), getPrincipal(user));
    }
    Path conf = Files.writeString(Paths.get(home, "conf/krb5.conf"), """
        [libdefaults]
          default_realm = %1$s
          udp_preference_limit = 1
          dns_lookup_kdc = false
          dns_lookup_realm = false
        [realms]
          %1$s = {
            kdc = %2$s:%3$d
          }
        """.formatted(REALM, host, port));
    System.setProperty("java.security.krb5.conf", conf.toString());
    KrbClient client = kdc.getKrbClient();
    client.storeTicket(client.requestTgt(getPrincipal("etl"), new File(getKeytabPath(home, "etl"))),
        new File(home, "keytabs/etl.ccache"));
  }

  /** Runs the action, and every thread it starts, as user. Without security it only runs action. */
  static void runAs(String home, String user, PrivilegedExceptionAction<?> action) throws Exception {
    if (UserGroupInformation.isSecurityEnabled()) {
      UserGroupInformation.loginUserFromKeytabAndReturnUGI(getPrincipal(user), getKeytabPath(home, user)).doAs(action);
    } else {
      action.run();
    }
  }

  static String getPrincipal(String user) {
    return user + (user.equals("etl") ? "@" : "/localhost@") + REALM;
  }

  static String getKeytabPath(String home, String user) {
    return home + "/keytabs/" + user + ".keytab";
  }
}
