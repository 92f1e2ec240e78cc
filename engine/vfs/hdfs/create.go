package hdfs

import (
	"errors"
	"io/fs"
	"strconv"
	"strings"

	"github.com/colinmarc/hdfs/v2"

	"github.com/hferry/hferry/engine/hadoopconf"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/lua/diag"
)

func (h *nameService) Create(name string) (vfs.Writer, error) {
	return h.createFile(name, 0o666, vfs.Placement{})
}

func (h *nameService) CreateWithPlacement(name string, placement vfs.Placement) (vfs.Writer, error) {
	file, err := h.createFile(name, 0o666, placement)
	if errors.Is(err, fs.ErrInvalid) && placement.StoragePolicy != "" { // HBase too ignores an unknown policy
		return h.createFile(name, 0o666, vfs.Placement{FavoredNode: placement.FavoredNode})
	}
	return file, err
}

func (h *nameService) createFile(name string, mode fs.FileMode, placement vfs.Placement) (vfs.Writer, error) {
	w := &fileWriter{system: h, name: name, placement: &filePlacement{Placement: placement}}
	w.copySpace.Dir = h.getTempDirectory()
	h.placer.registerFile(name, w.placement, false)
	var inDoubtClients []string // the names of the clients whose create call got no response
	err := h.runCall(func(client *hdfs.Client) error {
		defaults, err := client.ServerDefaults()
		if err != nil {
			return err
		}
		w.client = client
		w.blockSize = defaults.BlockSize
		w.file, err = client.CreateFile(name, defaults.Replication, defaults.BlockSize, mode&^h.umask)
		if errors.Is(err, fs.ErrExist) && len(inDoubtClients) > 0 {
			// on success, the first write or Close reopens the file
			return checkLeaseHolder(client, name, inDoubtClients)
		}
		if err != nil {
			inDoubtClients = append(inDoubtClients, client.Name())
		}
		return err
	})
	if err != nil {
		h.placer.unregisterFile(name, w.placement)
		return nil, err
	}
	h.placer.registerFile(name, w.placement, true)
	return w, nil
}

// checkLeaseHolder returns nil if one of clientNames has the file open, and otherwise fs.ErrExist.
// The NameNode names the lease holder only when it rejects an append.
func checkLeaseHolder(client *hdfs.Client, name string, clientNames []string) error {
	info, err := client.Stat(name)
	if err != nil {
		return err
	}
	if info.IsDir() || info.Size() > 0 {
		return fs.ErrExist
	}
	file, err := client.Append(name)
	if err == nil {
		return errors.Join(fs.ErrExist, file.Close())
	}
	if isConnectionLost(err) {
		return err
	}
	remote := findRemoteError(err)
	for _, clientName := range clientNames {
		if remote != nil && strings.Contains(remote.reason, "owned by "+clientName) {
			return nil
		}
	}
	return fs.ErrExist
}

// parseUmask reads fs.permissions.umask-mode, which the client must apply. As in Hadoop's UmaskParser, an octal
// value gives the bits to clear, and a symbolic one such as u=rwx,g=rx,o= the bits to keep.
func parseUmask(site hadoopconf.Config) (fs.FileMode, error) {
	const key = "fs.permissions.umask-mode"
	value := site.Get(key)
	if value == "" {
		return 0o022, nil
	}
	if umask, err := strconv.ParseUint(value, 8, 10); err == nil {
		return fs.FileMode(umask) & fs.ModePerm, nil
	}
	var allowedBits fs.FileMode
	for _, clause := range site.GetList(key) {
		operator := strings.IndexAny(clause, "=+-")
		if operator < 0 || strings.Trim(clause[:operator], "ugoa") != "" ||
			strings.Trim(clause[operator+1:], "rwx") != "" {
			return 0, diag.Errorf("%s has the invalid value %q", key, value).
				WithHint("write it as 027 or as u=rwx,g=rx,o=")
		}
		var classes, permissions fs.FileMode
		for _, letter := range clause[:operator] {
			classes |= map[rune]fs.FileMode{'u': 0o700, 'g': 0o070, 'o': 0o007, 'a': 0o777}[letter]
		}
		if classes == 0 {
			classes = fs.ModePerm
		}
		for _, letter := range clause[operator+1:] {
			permissions |= map[rune]fs.FileMode{'r': 0o444, 'w': 0o222, 'x': 0o111}[letter]
		}
		if clause[operator] == '-' {
			allowedBits &^= classes & permissions
		} else {
			allowedBits |= classes & permissions
		}
	}
	return fs.ModePerm &^ allowedBits, nil
}
