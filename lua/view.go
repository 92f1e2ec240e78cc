package lua

// AsView returns the View of v, if v is a table that NewView created from a T.
func AsView[T View](v Value) (view T, ok bool) {
	if table, isTable := AsTable(v); isTable {
		view, ok = table.view.(T)
	}
	return view, ok
}
