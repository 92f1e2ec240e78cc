package main

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
)

// splitKeys divide the generated keys into nine regions of equal size.
const splitKeys = "2,3,4,5,6,7,8,9"

func (b *runner) runLab(args ...string) string {
	return b.captureOutput(append(command{"engine/lab/lab"}, args...))
}

// startLab starts a dedicated cluster, with the JVM's default JIT compiler and the parallel collector.
func (b *runner) startLab(flags ...string) {
	kind := "lab " + strings.Join(flags, " ")
	if b.labKind == kind {
		return
	}
	b.stopLab()
	home := b.getPath("lab")
	b.labKind = kind
	b.env = []string{"LAB_HOME=" + home, "LAB_JAVA_OPTS=-XX:+UseParallelGC", "LAB_HEAP=10g",
		"HBASE_CONF_DIR=" + home + "/conf", "HADOOP_CONF_DIR=" + home + "/conf",
		"PATH=" + home + "/bin:" + os.Getenv("PATH")}
	b.runLab(append([]string{"up"}, flags...)...)
}

func (b *runner) stopLab() {
	if b.labKind != "" {
		cleanupRunner := runner{ctx: context.Background(), env: b.env}
		cleanupRunner.runLab("down")
		b.labKind, b.env, b.hasSourceTable = "", nil, false
	}
}

func (b *runner) createTable(name string) string {
	b.runLab("create", name, "info,COMPRESSION=SNAPPY", "--splits="+splitKeys)
	return name
}

// ensureSourceTable returns a table of the plain rows, which has a snapshot of the same name.
func (b *runner) ensureSourceTable() string {
	b.startLab()
	if !b.hasSourceTable {
		b.runCommand(b.newHferryCommand("run", getJobPath("plain"), b.ensurePlainInput(b.scaleRowCount(tableRowCount)),
			"--table", b.createTable("source")), io.Discard)
		b.runLab("snapshot", "source", "source")
		b.hasSourceTable = true
	}
	return "source"
}

// newJavaCommand returns the command for a baseline class or an HBase tool, with an 8 GiB heap.
func (b *runner) newJavaCommand(class string, args ...string) command {
	if b.classpath == "" {
		_, b.classpath, _ = strings.Cut(b.runLab("classpath"), ":")
		b.jdk = strings.TrimSpace(b.runLab("jdk"))
		sources, _ := filepath.Glob("cmd/bench/java/*.java")
		b.runCommand(
			append(
				command{b.jdk + "/bin/javac", "-nowarn", "-proc:none", "-cp", b.classpath, "-d", b.getPath("classes")},
				sources...),
			io.Discard,
		)
	}
	javaCommand := command{b.jdk + "/bin/java", "-XX:+UseParallelGC", "-Xms4g", "-Xmx8g", "-Dlab.log=ERROR"}
	for _, name := range []string{"java.lang", "java.nio", "sun.nio.ch"} {
		javaCommand = append(javaCommand, "--add-opens=java.base/"+name+"=ALL-UNNAMED")
	}
	return append(
		append(javaCommand, "-cp", b.getPath("lab/conf")+":"+b.getPath("classes")+":"+b.classpath, class),
		args...)
}

const plainColumns = "HBASE_ROW_KEY,info:user,info:item,info:behavior,info:category,info:day,info:city"

// getLocalMapReduceOptions tunes a MapReduce job for one machine.
func getLocalMapReduceOptions() []string {
	coreCount := strconv.Itoa(runtime.NumCPU())
	return []string{"-Dmapreduce.framework.name=local", "-Dmapreduce.local.map.tasks.maximum=" + coreCount,
		"-Dmapreduce.local.reduce.tasks.maximum=" + coreCount, "-Dmapreduce.task.io.sort.mb=1024",
		"-Dmapreduce.input.fileinputformat.split.minsize=80000000", "-Dmapreduce.client.completion.pollinterval=100"}
}

// newImportTSVCommand runs ImportTsv with its faster mapper. The input and the output are URLs.
func (b *runner) newImportTSVCommand(options []string, input, out, table string) command {
	return b.newJavaCommand("org.apache.hadoop.hbase.mapreduce.ImportTsv", append(options,
		"-Dimporttsv.mapper.class=org.apache.hadoop.hbase.mapreduce.TsvImporterTextMapper",
		"-Dhbase.mapreduce.hfileoutputformat.locality.enabled=false", "-Dimporttsv.separator= ",
		"-Dimporttsv.columns="+plainColumns, "-Dimporttsv.bulk.output="+out, table, input)...)
}

func (b *runner) newBulkLoadCommand(dir, table string) command {
	return b.newJavaCommand("org.apache.hadoop.hbase.tool.BulkLoadHFilesTool", dir, table)
}

// clearHDFSPath removes the HDFS file or directory name, and returns its URL.
func (b *runner) clearHDFSPath(name string) string {
	b.runLab("fs", "-rm", "-r", "-f", "/"+name)
	return "hdfs:///" + name
}
