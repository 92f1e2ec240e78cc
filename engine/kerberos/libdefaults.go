package kerberos

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// The [libdefaults] keys that affect a gokrb5 client. Other keys are omitted, since gokrb5 rejects some valid values.
var (
	booleanKeys = []string{
		"allow_weak_crypto", "canonicalize", "dns_lookup_kdc", "forwardable", "noaddresses", "proxiable",
	}
	enctypeKeys = []string{"default_tgs_enctypes", "default_tkt_enctypes", "permitted_enctypes"}
	otherKeys   = []string{
		"clockskew", "default_realm", "extra_addresses", "kdc_default_options", "renew_lifetime", "ticket_lifetime",
		"udp_preference_limit",
	}
)

// enctypeFamilies expands the names that MIT Kerberos gives to sets of encryption types.
var enctypeFamilies = map[string][]string{
	"default": {aes256SHA1, aes128SHA1, aes256SHA2, aes128SHA2, "des3-cbc-sha1", "arcfour-hmac"},
	"aes":     {aes256SHA1, aes128SHA1, aes256SHA2, aes128SHA2},
	"des3":    {"des3-cbc-sha1"},
	"rc4":     {"arcfour-hmac"},
}

const (
	aes256SHA1 = "aes256-cts-hmac-sha1-96"
	aes128SHA1 = "aes128-cts-hmac-sha1-96"
	aes256SHA2 = "aes256-cts-hmac-sha384-192"
	aes128SHA2 = "aes128-cts-hmac-sha256-128"
)

// formatLibDefaults returns the lines of [libdefaults] for gokrb5, from the first value of each key.
func formatLibDefaults(values map[string]string) string {
	// Use Java's default of true; gokrb5 defaults to false.
	values["dns_lookup_kdc"] = cmp.Or(values["dns_lookup_kdc"], values["dns_fallback"], "true")
	var text strings.Builder
	for _, key := range slices.Sorted(maps.Keys(values)) {
		value := values[key]
		switch {
		case slices.Contains(booleanKeys, key):
			value = normalizeBoolean(value)
		case slices.Contains(enctypeKeys, key):
			value = expandEnctypes(value)
		case !slices.Contains(otherKeys, key):
			continue
		}
		text.WriteString(key + " = " + value + "\n")
	}
	return text.String()
}

// normalizeBoolean translates the spellings that only MIT Kerberos accepts.
func normalizeBoolean(value string) string {
	switch strings.ToLower(value) {
	case "on":
		return "true"
	case "off", "nil":
		return "false"
	}
	return value
}

// expandEnctypes reads a list separated by commas or spaces, in which +NAME adds and -NAME removes.
func expandEnctypes(list string) string {
	var enctypes []string
	for _, item := range strings.Fields(strings.ToLower(strings.ReplaceAll(list, ",", " "))) {
		name := strings.TrimLeft(item, "+-")
		members := enctypeFamilies[name]
		if members == nil {
			members = []string{name}
		}
		if item[0] == '-' {
			enctypes = slices.DeleteFunc(enctypes, func(name string) bool { return slices.Contains(members, name) })
		} else {
			enctypes = append(enctypes, members...)
		}
	}
	return strings.Join(enctypes, " ")
}
