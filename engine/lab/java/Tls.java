import java.io.*;
import java.math.BigInteger;
import java.nio.file.*;
import java.security.*;
import java.security.cert.Certificate;
import java.util.*;
import org.bouncycastle.asn1.x500.X500Name;
import org.bouncycastle.asn1.x509.*;
import org.bouncycastle.cert.jcajce.*;
import org.bouncycastle.operator.jcajce.JcaContentSignerBuilder;

/** Mutual TLS for HBase RPC, with no plain text. Servers and clients share one certificate for localhost. */
class Tls {
  static final String PASSWORD = "labonly";

  /** Writes tls/keystore.* and tls/truststore.* as jks, p12 and pem, and returns the settings that use them. */
  static List<String> createStores(String home) throws Exception {
    Path directory = Files.createDirectories(Paths.get(home, "tls"));
    KeyPairGenerator generator = KeyPairGenerator.getInstance("EC");
    KeyPair authorityKeys = generator.generateKeyPair(), hostKeys = generator.generateKeyPair();
    Certificate authority = issueCertificate(authorityKeys, authorityKeys), host =
        issueCertificate(hostKeys, authorityKeys);
    for (var format : Map.of("JKS", "jks", "PKCS12", "p12").entrySet()) {
      KeyStore keyStore = KeyStore.getInstance(format.getKey()), trustStore = KeyStore.getInstance(format.getKey());
      keyStore.load(null, null);
      keyStore.setKeyEntry("host", hostKeys.getPrivate(), PASSWORD.toCharArray(), new Certificate[] {host, authority});
      writeStore(keyStore, directory.resolve("keystore." + format.getValue()));
      trustStore.load(null, null);
      trustStore.setCertificateEntry("authority", authority);
      writeStore(trustStore, directory.resolve("truststore." + format.getValue()));
    }
    Files.writeString(directory.resolve("keystore.pem"),
        encodePem("PRIVATE KEY", hostKeys.getPrivate().getEncoded()) + encodePem("CERTIFICATE", host.getEncoded()));
    Files.writeString(directory.resolve("truststore.pem"), encodePem("CERTIFICATE", authority.getEncoded()));
    return List.of(
        "hbase.server.netty.tls.enabled=true",
        "hbase.server.netty.tls.supportplaintext=false",
        "hbase.client.netty.tls.enabled=true",
        "hbase.client.netty.tls.handshaketimeout=60000",
        "hbase.rpc.tls.keystore.location=" + directory.resolve("keystore.p12"),
        "hbase.rpc.tls.keystore.password=" + PASSWORD,
        "hbase.rpc.tls.truststore.location=" + directory.resolve("truststore.jks"),
        "hbase.rpc.tls.truststore.password=" + PASSWORD);
  }

  /** Returns the authority's own certificate if subject is authority, and otherwise one for localhost. */
  static Certificate issueCertificate(KeyPair subject, KeyPair authority) throws Exception {
    boolean isAuthority = subject == authority;
    X500Name issuer = new X500Name("CN=lab authority");
    long now = System.currentTimeMillis(), day = 86_400_000L;
    var builder = new JcaX509v3CertificateBuilder(issuer, isAuthority ? BigInteger.ONE : BigInteger.TWO,
        new Date(now - day), new Date(now + 365 * day),
        isAuthority ? issuer : new X500Name("CN=localhost"), subject.getPublic());
    builder.addExtension(Extension.basicConstraints, true, new BasicConstraints(isAuthority));
    if (!isAuthority) {
      builder.addExtension(Extension.subjectAlternativeName, false, new GeneralNames(new GeneralName[] {
          new GeneralName(GeneralName.dNSName, "localhost"), new GeneralName(GeneralName.iPAddress, "127.0.0.1")}));
    }
    var signer = new JcaContentSignerBuilder("SHA256withECDSA").build(authority.getPrivate());
    return new JcaX509CertificateConverter().getCertificate(builder.build(signer));
  }

  static void writeStore(KeyStore store, Path path) throws Exception {
    try (OutputStream out = Files.newOutputStream(path)) {
      store.store(out, PASSWORD.toCharArray());
    }
  }

  static String encodePem(String label, byte[] der) {
    String body = Base64.getMimeEncoder(64, new byte[] {'\n'}).encodeToString(der);
    return "-----BEGIN %1$s-----\n%2$s\n-----END %1$s-----\n".formatted(label, body);
  }
}
