import com.google.protobuf.RpcCallback;
import com.google.protobuf.RpcController;
import java.util.*;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.TableDescriptor;
import org.apache.hadoop.hbase.coprocessor.*;
import org.apache.hadoop.hbase.protobuf.generated.AccessControlProtos.*;

/**
 * An authorizer that behaves like Ranger's: it implements AccessControlService but ignores HBase's ACLs, and it omits
 * table descriptors from a reply instead of throwing. It permits everything, and hides descriptors from "reader".
 */
public class ExternalAuthorizer implements MasterCoprocessor, MasterObserver, AccessControlService.Interface {
  static List<String> getSettings() {
    return List.of("hbase.security.authorization=true", "hbase.coprocessor.master.classes=ExternalAuthorizer");
  }

  @Override
  public Optional<MasterObserver> getMasterObserver() {
    return Optional.of(this);
  }

  @Override
  public void postGetTableDescriptors(ObserverContext<MasterCoprocessorEnvironment> context, List<TableName> names,
      List<TableDescriptor> descriptors, String regex) {
    if (context.getCaller().filter(user -> user.getShortName().equals("reader")).isPresent()) descriptors.clear();
  }

  // The master only checks that the interface is implemented, and never calls these.
  public void grant(RpcController c, GrantRequest request, RpcCallback<GrantResponse> done) {}
  public void revoke(RpcController c, RevokeRequest request, RpcCallback<RevokeResponse> done) {}
  public void getUserPermissions(RpcController c, GetUserPermissionsRequest request,
      RpcCallback<GetUserPermissionsResponse> done) {}
  public void checkPermissions(RpcController c, CheckPermissionsRequest request,
      RpcCallback<CheckPermissionsResponse> done) {}
  public void hasPermission(RpcController c, HasPermissionRequest request, RpcCallback<HasPermissionResponse> done) {}
}
