import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.security.token.ClientTokenUtil;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapred.JobClient;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.v2.api.HSClientProtocol;
import org.apache.hadoop.mapreduce.v2.api.protocolrecords.GetDelegationTokenRequest;
import org.apache.hadoop.net.NetUtils;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.token.Token;
import org.apache.hadoop.yarn.ipc.YarnRPC;
import org.apache.hadoop.yarn.util.ConverterUtils;
import org.apache.hadoop.yarn.util.Records;

/** Writes the tokens that Oozie gives an action to the file args[0]: HDFS, HBase, ResourceManager and job history. */
public class WriteTokens {
  public static void main(String[] args) throws Exception {
    Configuration conf = HBaseConfiguration.create(new JobConf());
    String renewer = conf.get("yarn.resourcemanager.principal");
    Credentials credentials = new Credentials();
    FileSystem.get(conf).addDelegationTokens(renewer, credentials);

    var historyAddress = NetUtils.createSocketAddr(conf.get("mapreduce.jobhistory.address"));
    var history = (HSClientProtocol) YarnRPC.create(conf).getProxy(HSClientProtocol.class, historyAddress, conf);
    var request = Records.newRecord(GetDelegationTokenRequest.class);
    request.setRenewer(renewer);
    for (Token<?> token : new Token<?>[] {
        ClientTokenUtil.obtainToken(ConnectionFactory.createConnection(conf)),
        new JobClient(conf).getDelegationToken(new Text(renewer)),
        ConverterUtils.convertFromYarn(history.getDelegationToken(request).getDelegationToken(), historyAddress)}) {
      credentials.addToken(token.getService(), token);
    }
    credentials.writeTokenStorageFile(new Path("file://" + args[0]), conf);
    System.exit(0);
  }
}
