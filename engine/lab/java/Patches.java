import javassist.*;
import javassist.expr.*;

/** Two bytecode patches for behavior that Hadoop has no setting for. args[0] is the output directory. */
public class Patches {
  public static void main(String[] args) throws Exception {
    ClassPool pool = ClassPool.getDefault();

    // The shuffle handler and the application master always listen on 0.0.0.0. Bind them to loopback instead.
    CtClass net = pool.get("sun.nio.ch.Net");
    net.getMethod("bind", "(Ljava/net/ProtocolFamily;Ljava/io/FileDescriptor;Ljava/net/InetAddress;I)V")
        .insertBefore("if ($3.isAnyLocalAddress()) $3 = java.net.InetAddress.getLoopbackAddress();");
    net.writeFile(args[0] + "/java.base");

    // Under Kerberos, YARN checks the owners of local files through libhadoop.so, which is not on Maven Central.
    CtClass io = pool.get("org.apache.hadoop.io.SecureIOUtils");
    io.instrument(new ExprEditor() {
      @Override public void edit(MethodCall call) throws CannotCompileException {
        if (call.getMethodName().equals("isSecurityEnabled")) call.replace("$_ = false;");
      }
    });
    io.writeFile(args[0]);
  }
}
