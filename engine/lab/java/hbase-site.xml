<?xml version="1.0"?>
<!-- The codecs of the HFile checker when no cluster is running. A cluster's own file overrides this one. -->
<configuration>
  <property><name>hbase.io.compress.snappy.codec</name><value>org.apache.hadoop.hbase.io.compress.aircompressor.SnappyCodec</value></property>
  <property><name>hbase.io.compress.zstd.codec</name><value>org.apache.hadoop.hbase.io.compress.zstd.ZstdCodec</value></property>
</configuration>
