package vfs

// A Placement specifies where to store the blocks of a new file. It is a hint, which a file system may ignore.
type Placement struct {
	FavoredNode   string // HOST:PORT of a process on the DataNode that should get the first replica
	StoragePolicy string // such as ALL_SSD
}

// A PlacementFS is an FS that accepts a Placement.
type PlacementFS interface {
	CreateWithPlacement(path string, placement Placement) (Writer, error)
}

// CreateWithPlacement is fsys.Create, with placement if fsys accepts one.
func CreateWithPlacement(fsys FS, path string, placement Placement) (Writer, error) {
	if placementFS, ok := fsys.(PlacementFS); ok {
		return placementFS.CreateWithPlacement(path, placement)
	}
	return fsys.Create(path)
}
