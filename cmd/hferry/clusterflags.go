package main

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/hferry/hferry/engine/cluster"
)

// clusterFlags select the cluster and the Kerberos identity.
type clusterFlags struct {
	options cluster.Options
	command *cobra.Command
}

func (f *clusterFlags) register(cmd *cobra.Command) {
	f.command = cmd
	flags := newFlagGroup(cmd, "Cluster (by default, the one in HBASE_CONF_DIR and HADOOP_CONF_DIR)")
	flags.StringVar(&f.options.ZooKeeper, "zookeeper", "", "connect to the ZooKeeper quorum at `HOST:PORT[/ZNODE]`")
	flags.StringVar(&f.options.Keytab, "keytab", "", "log in to Kerberos with this `FILE`, not the ticket cache")
	flags.StringVar(&f.options.Principal, "principal", "", "the `NAME` to log in as with --keytab")
	flags.register()
}

// addMaxRate adds --max-rate to flags, for a command that scans or writes a table.
func (f *clusterFlags) addMaxRate(flags flagGroup) {
	const usage = "scan, or write with --direct, at most `N` rows per second in the whole job"
	flags.Func("max-rate", usage, func(text string) error {
		rowsPerSecond, err := strconv.ParseUint(text, 10, 32)
		if err != nil || rowsPerSecond == 0 {
			return errors.New("expected an integer from 1 to 4294967295")
		}
		f.options.MaxRate = float64(rowsPerSecond)
		return nil
	})
}

// newCluster returns the Cluster, which must be closed. It calls log when an HBase operation is retried.
func (f *clusterFlags) newCluster(log func(string)) *cluster.Cluster {
	f.options.OnRetry = func(cause error) { log(fmt.Sprintf("waiting for HBase: %v", cause)) }
	f.options.Context = f.command.Context()
	return cluster.New(f.options)
}
