package main

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/hferry/hferry/lua/diag"
)

// suggestFlag adds the closest flag name as a hint to an unknown-flag error, also for a long name after a single dash.
func suggestFlag(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	var names []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if !f.Hidden {
			names = append(names, f.Name)
		}
	})
	specified := cmp.Or(unknown.GetSpecifiedShortnames(), unknown.GetSpecifiedName())
	if name := diag.FindClosestName(specified, names); name != "" {
		return diag.Wrap(err).WithHint("did you mean --%s?", name)
	}
	return err
}

var (
	exclusiveFlagsPattern = regexp.MustCompile(`\[(\S+) (\S+)\] were all set$`)
	requiredFlagsPattern  = regexp.MustCompile(`\[(\S+) (\S+)\] is required$`)
)

// checkFlagPairs validates cmd's flag groups, and shortens cobra's error for a group of two flags.
func checkFlagPairs(cmd *cobra.Command) error {
	err := cmd.ValidateFlagGroups()
	if err == nil {
		return nil
	}
	if pair := exclusiveFlagsPattern.FindStringSubmatch(err.Error()); pair != nil {
		return fmt.Errorf("--%s and --%s are mutually exclusive", pair[1], pair[2])
	}
	if pair := requiredFlagsPattern.FindStringSubmatch(err.Error()); pair != nil {
		return fmt.Errorf("either --%s or --%s is required", pair[1], pair[2])
	}
	return err
}
