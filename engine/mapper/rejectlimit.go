package mapper

import "github.com/hferry/hferry/lua/diag"

// minDefaultRejectLimit is the number of bad rows that any job may have if it sets no limit.
const minDefaultRejectLimit = 100

// CheckDefaultRejectLimit returns an error if over half of the rows, and over minDefaultRejectLimit, are bad.
func (c *Counts) CheckDefaultRejectLimit() error {
	if c.RowsRejected <= minDefaultRejectLimit || 2*c.RowsRejected <= c.RowsRead {
		return nil
	}
	return diag.Errorf("%d of %d rows are bad, which is over half", c.RowsRejected, c.RowsRead).
		WithHint("check the script and the input's format, or set another limit with --max-rejects")
}
