import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.*;
import java.net.*;
import java.nio.file.*;
import java.security.PrivilegedExceptionAction;
import java.util.*;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FileUtil;
import org.apache.hadoop.fs.FsShell;
import org.apache.hadoop.hbase.LocalHBaseCluster;
import org.apache.hadoop.security.UserGroupInformation;

/**
 * Executes the lab's commands in the running JVM, which saves seconds on each.
 *
 * <p>The file "ready" holds a loopback port and a secret. A request is these fields, each terminated by NUL: the
 * secret, the working directory, the user, the number of arguments, the arguments, standard input. The reply is a
 * line, "ok" or "failed", and then the output.
 */
class Control {
  /** The destination of the current thread's System.out and System.err. FsShell prints only to those. */
  static final ThreadLocal<OutputStream> capture = new ThreadLocal<>();

  /** Serves requests until the JVM halts. cluster is null in a lab that only checks HFiles. */
  static void serve(String home, LocalHBaseCluster cluster) throws IOException {
    System.setOut(newCapturingStream(System.out));
    System.setErr(newCapturingStream(System.err));
    ServerSocket server = new ServerSocket(0, 50, InetAddress.getByName("127.0.0.1"));
    String secret = UUID.randomUUID().toString();
    Files.move(Files.writeString(Paths.get(home, "ready.new"), server.getLocalPort() + " " + secret + "\n"),
        Paths.get(home, "ready"));
    while (true) {
      Socket socket = server.accept();
      new Thread(() -> handleRequest(socket, secret, home, cluster)).start();
    }
  }

  static void handleRequest(Socket socket, String secret, String home, LocalHBaseCluster cluster) {
    try (socket) {
      InputStream in = new BufferedInputStream(socket.getInputStream());
      if (!readField(in).equals(secret)) return;
      String directory = readField(in), user = readField(in);
      List<String> args = new ArrayList<>();
      for (int n = Integer.parseInt(readField(in)); n > 0; n--) args.add(readField(in));
      String input = readField(in), status = "ok\n";
      if (args.get(0).equals("halt")) halt(home);
      Path responseFile = Files.createTempFile(Paths.get(home), "reply", "");  // a dump may not fit in memory
      try (PrintStream out =
          new PrintStream(new BufferedOutputStream(Files.newOutputStream(responseFile), 1 << 16), false, UTF_8)) {
        try {
          if (args.get(0).equals("fs")) runFsShell(home, directory, user, args.subList(1, args.size()), out);
          else if (args.get(0).endsWith("-datanode")) DataNodes.runCommand(home, args);
          else new Commands(cluster, directory, input, out).runCommand(args);
        } catch (Throwable e) {
          status = "failed\n";
          e.printStackTrace(out);
        }
      }
      socket.getOutputStream().write(status.getBytes(UTF_8));
      Files.copy(responseFile, socket.getOutputStream());
      Files.delete(responseFile);
    } catch (IOException e) {
      e.printStackTrace();
    }
  }

  static void runFsShell(String home, String directory, String user, List<String> args,
      PrintStream out) throws Exception {
    boolean secure = UserGroupInformation.isSecurityEnabled();
    if (user.isEmpty()) user = secure ? "etl" : UserGroupInformation.getLoginUser().getShortUserName();
    UserGroupInformation ugi = secure
        ? UserGroupInformation.loginUserFromKeytabAndReturnUGI(Kerberos.getPrincipal(user),
            Kerberos.getKeytabPath(home, user))
        : UserGroupInformation.createRemoteUser(user);
    capture.set(out);
    try {
      int status = ugi.doAs((PrivilegedExceptionAction<Integer>) () -> {
        FileSystem.getLocal(Commands.conf).setWorkingDirectory(new org.apache.hadoop.fs.Path(directory));
        return new FsShell(Commands.conf).run(args.toArray(String[]::new));
      });
      if (status != 0) throw new IOException("fs exited with " + status);
    } finally {
      System.out.flush();
      capture.remove();
      FileSystem.closeAllForUGI(ugi);
    }
  }

  static PrintStream newCapturingStream(PrintStream fallback) {
    return new PrintStream(new OutputStream() {
      @Override public void write(int b) throws IOException { write(new byte[] {(byte) b}, 0, 1); }
      @Override public void write(byte[] b, int offset, int length) throws IOException {
        Objects.requireNonNullElse(capture.get(), fallback).write(b, offset, length);
      }
    }, true, UTF_8);
  }

  static String readField(InputStream in) throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    for (int b; (b = in.read()) != 0; bytes.write(b)) {
      if (b < 0) throw new EOFException();
    }
    return bytes.toString(UTF_8);
  }

  /** Halts the JVM at EOF on stdin, so that it exits with its parent process, even after a crash. */
  static void haltAtEndOfInput(String home) {
    new Thread(() -> {
      try {
        System.in.transferTo(OutputStream.nullOutputStream());
      } catch (IOException e) {
        e.printStackTrace();
      }
      halt(home);
    }).start();
  }

  static void halt(String home) {
    try {
      ProcessHandle.current().descendants().forEach(ProcessHandle::destroyForcibly);  // YARN's containers
      // the daemons still write
      for (int i = 0; i < 3 && new File(home).exists(); i++) FileUtil.fullyDelete(new File(home));
    } finally {
      Runtime.getRuntime().halt(0);
    }
  }
}
