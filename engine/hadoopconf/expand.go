package hadoopconf

import (
	"os"
	"os/user"
	"regexp"
	"strings"
)

const (
	maxSubstitutions = 20 // Hadoop's limit, which terminates cyclic references
	maxValueLength   = 1 << 20
)

var variablePattern = regexp.MustCompile(`\$\{([^{}$ ]+)\}`)

// expandVariables replaces variables, the innermost first. As in Hadoop, expansion stops at an unbound variable.
func (c Config) expandVariables(value string) string {
	for range maxSubstitutions {
		match := variablePattern.FindStringSubmatchIndex(value)
		if match == nil || len(value) > maxValueLength {
			break
		}
		replacement, ok := c.lookupVariable(value[match[2]:match[3]])
		if !ok {
			break
		}
		value = value[:match[0]] + replacement + value[match[1]:]
	}
	return value
}

func (c Config) lookupVariable(name string) (string, bool) {
	if spec, ok := strings.CutPrefix(name, "env."); ok {
		return lookupEnv(spec)
	}
	switch name { // the JVM's system properties that site files use
	case "user.name":
		if current, err := user.Current(); err == nil {
			return current.Username, true
		}
	case "user.home":
		home, err := os.UserHomeDir()
		return home, err == nil
	case "java.io.tmpdir":
		return "/tmp", true
	}
	if value, ok := c.values[name]; ok {
		return value, true
	}
	value, ok := builtInDefaults[name]
	return value, ok
}

// builtInDefaults holds the defaults that other settings commonly refer to.
var builtInDefaults = map[string]string{
	"hadoop.tmp.dir": "/tmp/hadoop-${user.name}",
	"hbase.tmp.dir":  "${java.io.tmpdir}/hbase-${user.name}",
}

// lookupEnv reads NAME, NAME-default (if unset) or NAME:-default (if unset or empty).
func lookupEnv(spec string) (string, bool) {
	name, fallback, hasFallback := strings.Cut(spec, "-")
	name, defaultsIfEmpty := strings.CutSuffix(name, ":")
	value, isSet := os.LookupEnv(name)
	if hasFallback && (!isSet || defaultsIfEmpty && value == "") {
		return fallback, true
	}
	return value, isSet
}
