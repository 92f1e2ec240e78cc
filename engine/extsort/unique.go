package extsort

import (
	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib"
)

// keyClaimFlag is the record flag of an input row's first put to a row key and family, if keys must be unique.
// A combined chain has it on its first record.
const keyClaimFlag = 0x80

// A keyClaim is a row key and family of a table.
type keyClaim struct{ table, key, family string }

// keyClaims is the set of keyClaim values of the current input row.
type keyClaims struct {
	firstClaim  keyClaim // avoids hashing for an input row with only one claim
	otherClaims map[keyClaim]struct{}
	byteCount   int // the estimated memory of otherClaims
}

// RequireUniqueKeys makes a spill or merge fail if two input rows put cells in the same row key and family.
// The strings of each Mutation must then stay valid until Commit or Rollback.
func (b *Buffer) RequireUniqueKeys() { b.claims = &keyClaims{otherClaims: map[keyClaim]struct{}{}} }

// claimKey returns keyClaimFlag if mutation is the current input row's first put to its key and family, or else 0.
func (c *keyClaims) claimKey(table string, mutation *stdlib.Mutation) byte {
	if c == nil || mutation.Type != hfile.Put {
		return 0
	}
	claim := keyClaim{table, mutation.Key, mutation.Family}
	if c.firstClaim.key == "" {
		c.firstClaim = claim
		return keyClaimFlag
	}
	if _, isClaimed := c.otherClaims[claim]; isClaimed || claim == c.firstClaim {
		return 0
	}
	const claimOverhead = 128
	c.otherClaims[claim] = struct{}{}
	c.byteCount += claimOverhead + len(mutation.Key)
	return keyClaimFlag
}

// checkMemory returns an error if c exceeds the memory limit of a row, as that of one large group may.
func (c *keyClaims) checkMemory() error {
	if c == nil || c.byteCount <= lua.GetMemoryLimit() {
		return nil
	}
	cause := &lua.MemoryError{Subject: "the set of row keys that one call has put"}
	return diag.Wrap(cause).WithHint("remove output.unique_keys")
}

func (c *keyClaims) reset() {
	if c != nil {
		c.firstClaim = keyClaim{}
		c.byteCount = 0
		clear(c.otherClaims)
	}
}

// combineClaims returns keyClaimFlag if one record of group has it, or an error if two have it.
func combineClaims(group []*cursor) (flag byte, err error) {
	for _, c := range group {
		if c.record.flags()&flag != 0 {
			key := hfile.Escape(c.record.key())
			return 0, diag.Errorf("two input rows have the row key %s, and output.unique_keys is set", key).
				WithHint("add a distinguishing column to the key, or remove unique_keys so that the later row " +
					"overwrites")
		}
		flag |= c.record.flags() & keyClaimFlag
	}
	return flag, nil
}
