package hbase

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/tsuna/gohbase/pb"

	"github.com/hferry/hferry/engine/hbase/hbasepb"
	"github.com/hferry/hferry/lua/diag"
)

// An Action is a table permission of HBase's access control. The values are those of the protocol.
type Action uint8

// The actions that jobs need. A bulk load needs Create, and a snapshot needs Admin.
const (
	Read   = Action(hbasepb.Permission_READ)
	Write  = Action(hbasepb.Permission_WRITE)
	Create = Action(hbasepb.Permission_CREATE)
	Admin  = Action(hbasepb.Permission_ADMIN)
)

func (a Action) String() string { return hbasepb.Permission_Action(a).String() }

// User returns the user name that the client authenticates as.
func (c *Client) User() string {
	if c.config.token != nil {
		return parseTokenUser(c.config.token)
	}
	return c.config.Login.User()
}

// CheckAccess returns ErrDenied, with a grant command as its hint, if the user lacks any of actions on table or, if
// families is not empty, on any of families. Admin implies Create. It returns nil if the cluster has no
// AccessController or does not support the query. A missing table has no grants, so check for the table first.
func (c *Client) CheckAccess(ctx context.Context, table TableName, families []string, actions ...Action) error {
	var missingActions []Action
	for _, action := range actions {
		allowed, err := c.hasPermission(ctx, table, families, action)
		if err == nil && !allowed && action == Create {
			allowed, err = c.hasPermission(ctx, table, families, Admin)
		}
		var remoteErr *RemoteError
		if errors.Is(err, ErrUnsupported) ||
			errors.As(err, &remoteErr) && strings.Contains(remoteErr.Message, "is not loaded") {
			return nil
		}
		if err != nil {
			return err
		}
		if !allowed {
			missingActions = append(missingActions, action)
		}
	}
	if len(missingActions) == 0 {
		return nil
	}
	// The master evaluates HBase's own ACLs even if another authorizer, such as Ranger, is in effect.
	if enforced, err := c.hasAccessController(ctx); err != nil || !enforced {
		return err
	}
	return c.newDeniedError(table, missingActions...)
}

// hasAccessController reports whether the master runs HBase's own AccessController.
func (c *Client) hasAccessController(ctx context.Context) (bool, error) {
	var response pb.GetClusterStatusResponse
	request := newStatusRequest(hbasepb.GetClusterStatusRequest_MASTER_COPROCESSORS)
	err := c.callMaster(ctx, "GetClusterStatus", request, &response)
	return slices.ContainsFunc(response.ClusterStatus.GetMasterCoprocessors(), func(coprocessor *pb.Coprocessor) bool {
		return coprocessor.GetName() == "AccessController"
	}), err
}

func (c *Client) hasPermission(ctx context.Context, table TableName, families []string, action Action) (bool, error) {
	request := &hbasepb.HasUserPermissionsRequest{}
	addPermission := func(family []byte) {
		request.Permission = append(request.Permission, &hbasepb.Permission{
			Type: hbasepb.Permission_Table.Enum(),
			TablePermission: &hbasepb.TablePermission{
				TableName: table.toProto(),
				Family:    family,
				Action:    []hbasepb.Permission_Action{hbasepb.Permission_Action(action)},
			},
		})
	}
	for _, family := range families {
		addPermission([]byte(family))
	}
	if len(families) == 0 {
		addPermission(nil)
	}
	var response hbasepb.HasUserPermissionsResponse
	err := c.callMaster(ctx, "HasUserPermissions", request, &response)
	return !slices.Contains(response.HasUserPermission, false), err
}

func (c *Client) newDeniedError(table TableName, actions ...Action) error {
	var names []string
	grantLetters := "RW" // a grant replaces the previous one, so it includes all that load and verify need
	for _, action := range actions {
		names = append(names, action.String())
		if action >= Create {
			grantLetters += action.String()[:1]
		}
	}
	if slices.Equal(actions, []Action{Read}) {
		grantLetters = "R"
	}
	return classifyError(
		ErrDenied,
		diag.Errorf("user %q lacks the %s permission on table %q", c.User(), strings.Join(names, " and "), table).
			WithHint("have an administrator run this in the HBase shell, adding the letters of any grant that the "+
				"user has: grant %s, '%s', '%s'", quoteRubyString(c.User()), grantLetters, table),
	)
}

// quoteRubyString quotes text for the HBase shell.
func quoteRubyString(text string) string {
	return "'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(text) + "'"
}
