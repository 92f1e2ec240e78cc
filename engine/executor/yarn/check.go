package yarn

import (
	"cmp"
	"debug/buildinfo"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"

	"github.com/hferry/hferry/engine/cluster"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/lua/diag"
)

// checkEnvironment returns an error if no task could run on c. It starts no process.
func (o Options) checkEnvironment(c *cluster.Cluster) error {
	if _, err := exec.LookPath("mapred"); err != nil {
		return diag.Errorf("--engine yarn submits its job with Hadoop's mapred command, which is not on PATH").
			WithHint("run this on a machine with a Hadoop client, and add $HADOOP_HOME/bin to PATH")
	}
	binary, err := o.getBinaryPath()
	if err == nil {
		err = checkBinary(binary)
	}
	if err != nil {
		return diag.Errorf("%s can't run in YARN's containers: %w", binary, err).
			WithHint("give --task-binary the Linux build of this release for the nodes' architecture, such as " +
				"`CGO_ENABLED=0 GOOS=linux GOARCH=amd64 go build ./cmd/hferry` produces")
	}
	conf, err := c.Site()
	if err != nil {
		return err
	}
	if fileSystemURL := vfs.GetDefaultFS(conf); !c.Files().GetCapabilities(fileSystemURL).Shared {
		return diag.Errorf("--engine yarn needs a work directory on HDFS, but fs.defaultFS is %s", fileSystemURL).
			WithHint("set HADOOP_CONF_DIR to the configuration of a cluster whose fs.defaultFS is hdfs://")
	}
	_, err = selectAuthMode(c)
	return err
}

func (o Options) getBinaryPath() (string, error) {
	if o.Binary != "" {
		return o.Binary, nil
	}
	return os.Executable()
}

func checkBinary(path string) error {
	if _, err := os.Stat(path); err != nil {
		return errors.Unwrap(err)
	}
	taskBuild, err := buildinfo.ReadFile(path)
	driverBuild, hasBuildInfo := debug.ReadBuildInfo()
	if err != nil || hasBuildInfo && taskBuild.Main.Path != driverBuild.Main.Path {
		return errors.New("it is not an hferry binary")
	}
	for _, setting := range taskBuild.Settings {
		if setting.Key == "GOOS" && setting.Value != "linux" {
			return fmt.Errorf("it was built for %s", setting.Value)
		}
	}
	if hasBuildInfo && hasReleaseVersion(taskBuild) && hasReleaseVersion(driverBuild) &&
		taskBuild.Main.Version != driverBuild.Main.Version {
		const format = "its version %s differs from the driver's version %s"
		return fmt.Errorf(format, taskBuild.Main.Version, driverBuild.Main.Version)
	}
	return nil
}

func hasReleaseVersion(build *debug.BuildInfo) bool {
	return cmp.Or(build.Main.Version, "(devel)") != "(devel)"
}
