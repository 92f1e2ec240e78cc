package lua

// Try calls f in protected mode, and returns its Error, or nil. Unlike pcall, it also catches Rejected errors.
func (c *Call) Try(f Value) *Error {
	if c.protectLevel > maxProtectLevels {
		c.raiseError(stackOverflow, stackOverflowHint)
	}
	// callProtected omits the traceback of a nested Catchable error, so it is added here.
	tracingWrapper := c.NewFunction("try", func(c *Call) {
		defer func() {
			if recovered := recover(); recovered != nil {
				err := c.convertPanic(recovered)
				if err.Severity == Catchable {
					c.appendTraceback(err)
				}
				panic(err)
			}
		}()
		c.CallAll(nil, f)
	})
	_, err := c.callProtected(nil, tracingWrapper, nil)
	if err != nil && err.Severity == Fatal {
		panic(err)
	}
	return err
}
