package kerberos

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/jcmturner/gokrb5/v8/config"
)

var (
	includePattern      = regexp.MustCompile(`(?m)^(include|includedir)[ \t]+(.*?)[ \t\r]*$`)
	includedNamePattern = regexp.MustCompile(`^([\w-]+|[^.].*\.conf)$`)
)

// readConfig concatenates the files of the colon-separated pathList. As in MIT Kerberos, at least one file must exist.
func readConfig(pathList string) (string, error) {
	var texts []string
	var notExistErr error
	for _, path := range filepath.SplitList(pathList) {
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			notExistErr = err
			continue
		}
		text, err := readConfigFile(path)
		if err != nil {
			return "", err
		}
		texts = append(texts, text)
	}
	if len(texts) == 0 {
		return "", notExistErr
	}
	return strings.Join(texts, "\n"), nil
}

// readConfigFile returns the file at path, followed by its included files, which gokrb5 ignores.
// Red Hat's packages define the realms in included files.
func readConfigFile(path string) (string, error) {
	mainContents, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	fileContents := []string{includePattern.ReplaceAllString(string(mainContents), "")}
	for _, directive := range includePattern.FindAllStringSubmatch(string(mainContents), -1) {
		paths := []string{directive[2]}
		if directive[1] == "includedir" {
			paths = nil
			entries, _ := os.ReadDir(directive[2]) // the directory often does not exist
			for _, entry := range entries {
				if includedNamePattern.MatchString(entry.Name()) {
					paths = append(paths, filepath.Join(directive[2], entry.Name()))
				}
			}
		}
		for _, included := range paths {
			text, err := os.ReadFile(included)
			if err != nil {
				return "", err
			}
			fileContents = append(fileContents, string(text))
		}
	}
	return strings.Join(fileContents, "\n"), nil
}

// parseConfig gives gokrb5 only the settings that it uses, since it rejects or panics on others that are valid.
// As in MIT Kerberos, repeated sections and realms are merged, and the first value of a key is used.
func parseConfig(text string) (*config.Config, error) {
	values := map[string]map[string]string{"libdefaults": {}, "domain_realm": {}} // by section and key
	kdcs := map[string]string{}                                                   // the kdc lines, by realm
	var section string
	var blocks []string // the names of the enclosing blocks
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line[:strings.IndexAny(line+"#", "#;")])
		key, value, isRelation := strings.Cut(line, "=")
		key = strings.TrimRight(key, " \t*") // an asterisk marks a final value
		value = strings.Trim(value, " \t\"")
		switch {
		case strings.HasPrefix(line, "[") && len(blocks) == 0:
			section = strings.Trim(line, "[]* \t")
		case strings.HasPrefix(line, "}") && len(blocks) > 0:
			blocks = blocks[:len(blocks)-1]
		case value == "{":
			blocks = append(blocks, key)
		case section == "realms" && len(blocks) == 0 && line != "":
			return nil, errMalformedRealm
		case section == "realms" && len(blocks) == 1 && key == "kdc" && !strings.ContainsAny(value, "{}"):
			kdcs[blocks[0]] += "kdc = " + value + "\n"
		case isRelation && len(blocks) == 0 && values[section] != nil && values[section][key] == "":
			values[section][key] = value
		}
	}
	if len(blocks) > 0 {
		return nil, errMalformedRealm
	}
	var filtered strings.Builder
	filtered.WriteString("[libdefaults]\n" + formatLibDefaults(values["libdefaults"]) + "[domain_realm]\n")
	for domain, realm := range values["domain_realm"] {
		filtered.WriteString(domain + " = " + realm + "\n")
	}
	filtered.WriteString("[realms]\n")
	for _, realm := range slices.Sorted(maps.Keys(kdcs)) {
		filtered.WriteString(realm + " = {\n" + kdcs[realm] + "}\n")
	}
	return parseWithGokrb5(filtered.String())
}

var errMalformedRealm = errors.New(
	"malformed realm block: its { must end a line, and its } must be on a separate line")

func parseWithGokrb5(text string) (conf *config.Config, err error) {
	defer func() {
		if recover() != nil { // gokrb5 panics on a brace in a realm name, for example
			err = errMalformedRealm
		}
	}()
	return config.NewFromString(text)
}
