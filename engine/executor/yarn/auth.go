package yarn

import (
	"cmp"
	"context"
	"os"
	"slices"

	"github.com/hferry/hferry/engine/cluster"
	"github.com/hferry/hferry/engine/credentials"
	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/engine/source/tablescan"
	"github.com/hferry/hferry/engine/vfs/hdfs"
	"github.com/hferry/hferry/lua/diag"
)

// An authMode is the method by which tasks log in.
type authMode int

const (
	simpleAuth authMode = iota
	tokenAuth
	keytabAuth // only where the HDFS client does not support tokens
)

// selectAuthMode returns the authMode for c, or an error if the driver's credentials are insufficient for tasks.
func selectAuthMode(c *cluster.Cluster) (authMode, error) {
	login, err := c.Login()
	if login == nil && !c.UsesTokens() {
		return simpleAuth, err
	}
	site, _ := c.Site() // Login has already reported any error from this call
	err = hdfs.CheckTokenSupport(site)
	switch {
	case err == nil:
		return tokenAuth, nil
	case c.Options().Keytab == "":
		return keytabAuth, diag.Errorf("YARN tasks need your keytab: %w", err).
			WithHint("add --keytab FILE --principal NAME")
	}
	return keytabAuth, nil
}

// listHBaseClusters returns the distinct ZooKeeper addresses of the live tables in splits.
func (e *Executor) listHBaseClusters(splits []source.Split) []string {
	var addresses []string
	for _, split := range splits {
		if e.process.GetLiveTableName(split.Input) == "" {
			continue
		}
		zookeeper, _, err := tablescan.ParseArgument(split.Input)
		if err == nil && !slices.Contains(addresses, zookeeper) {
			addresses = append(addresses, zookeeper)
		}
	}
	return addresses
}

// A clientAuth holds the authentication parameters of the mapred command.
type clientAuth struct {
	properties, env []string
	stdin           []byte
}

// configureAuth sets the authentication fields of spec, and returns the parameters for mapred.
func (j *Job) configureAuth(ctx context.Context, c *cluster.Cluster, spec *taskSpec) (auth clientAuth, err error) {
	if spec.AuthMode, err = selectAuthMode(c); err != nil {
		return auth, err
	}
	if spec.User, err = c.GetUser(); err != nil || spec.AuthMode == simpleAuth {
		return auth, err
	}
	auth.properties = []string{"mapreduce.job.credentials.json=/dev/stdin"}
	login, _ := c.Login() // nil for a token login
	if login == nil {
		// mapred adds the token file to the job, and the driver still needs those tokens after the job has ended.
		auth.properties = append(auth.properties, "mapreduce.job.complete.cancel.delegation.tokens=false")
	} else {
		// mapred would prefer the token file, whose tokens may be another user's, to the Kerberos login.
		auth.env = []string{credentials.FileVariable + "="}
	}
	keytab := c.Options().Keytab
	if keytab != "" {
		auth.env = append(auth.env, "KRB5KEYTAB="+keytab, "KRB5PRINCIPAL="+login.Principal())
	}
	if spec.AuthMode == keytabAuth {
		var keys []byte
		spec.Principal = login.Principal()
		spec.KerberosConfig, keys, err = login.ExportKeytab(keytab)
		auth.stdin = encodeSecret(keytabAlias, keys)
		return auth, err
	}
	j.tokens = newTokenIssuer(ctx, c, j.submission.Observer)
	auth.stdin = encodeSecret(tokenKeyAlias, j.tokens.key)
	site, _ := c.Site()
	if !site.Is("hbase.security.authentication", "kerberos") {
		return auth, nil
	}
	// A cluster that issues no tokens fails the job before it is submitted.
	for _, zookeeper := range j.submission.HBaseClusters {
		if _, err := j.tokens.getToken(Request{hbaseTokenRequest, cmp.Or(zookeeper, spec.ZooKeeper)}); err != nil {
			return auth, err
		}
	}
	return auth, nil
}

// configureAuth sets options and the environment, so that the task logs in as the driver's user.
func (t *Task) configureAuth(ctx context.Context, options *cluster.Options) error {
	switch t.spec.AuthMode {
	case tokenAuth:
		key, err := readSecret(tokenKeyAlias)
		if err != nil {
			return err
		}
		options.Tokens = &taskTokenSource{ctx: ctx, task: t, key: key}
	case keytabAuth:
		return t.configureKeytabLogin(options)
	}
	return os.Setenv("HADOOP_USER_NAME", t.spec.User)
}

func (t *Task) configureKeytabLogin(options *cluster.Options) error {
	keys, err := readSecret(keytabAlias)
	if err != nil {
		return err
	}
	for _, contents := range [][]byte{keys, []byte(t.spec.KerberosConfig)} {
		file, err := createUnlinkedFile(contents)
		if err != nil {
			return err
		}
		t.secretFiles = append(t.secretFiles, file)
	}
	options.Principal = t.spec.Principal
	options.Keytab = getDescriptorPath(t.secretFiles[0])
	return os.Setenv("KRB5_CONFIG", getDescriptorPath(t.secretFiles[1]))
}
