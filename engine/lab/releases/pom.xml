<!-- The jars of one HBase release, with the Hadoop that it was built for: mvn -Dhbase.version=VERSION. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>hferry</groupId>
  <artifactId>lab-release</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>org.apache.hbase</groupId>
      <artifactId>hbase-server</artifactId>
      <version>${hbase.version}</version>
      <exclusions>
        <!-- HBase 1 and Hadoop 2 declare tools.jar, which JDK 9 removed. -->
        <exclusion><groupId>jdk.tools</groupId><artifactId>jdk.tools</artifactId></exclusion>
      </exclusions>
    </dependency>
    <!-- HBase 1.7 needs Jackson 1 at run time, but does not declare it. -->
    <dependency>
      <groupId>org.codehaus.jackson</groupId>
      <artifactId>jackson-mapper-asl</artifactId>
      <version>1.9.13</version>
    </dependency>
  </dependencies>
</project>
