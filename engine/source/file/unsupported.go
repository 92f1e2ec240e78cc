package file

import (
	"strings"

	"github.com/hferry/hferry/lua/diag"
)

const (
	saveAsCSVHint     = "save the sheet as CSV, or unpack the archive"
	convertInHiveHint = "convert it to Parquet or text, as Hive's INSERT OVERWRITE DIRECTORY does"
)

// unsupportedFormats lists the magic bytes of common formats that no Format reads.
var unsupportedFormats = []struct{ magic, description, hint string }{
	{"PK\x03\x04", "a zip archive or an Excel workbook (.xlsx)", saveAsCSVHint},
	{"\xD0\xCF\x11\xE0", "an Excel workbook (.xls)", "save the sheet as CSV"},
	{"\xFD7zXZ\x00", "compressed with xz", "pipe it through xz -dc"},
	{"\x89LZO\x00", "compressed with lzop", "pipe it through lzop -dc"},
	{"7z\xBC\xAF", "a 7-Zip archive", "unpack it"},
	{"Obj\x01\x02", "an Avro file", convertInHiveHint},
	{"Obj\x01\x04", "an Avro file", convertInHiveHint},
	{"SEQ\x06", "a SequenceFile", convertInHiveHint},
	{"RCF\x01", "an RCFile", convertInHiveHint},
	{"DATABLK", "an HFile", "give its directory as hfiles:DIR"},
	{"SQLite format 3\x00", "an SQLite database", "export the table as CSV"},
	{"%PDF-", "a PDF document", "export the data as CSV"},
}

// checkUnsupportedMagic returns an error if head, the first bytes of the file name, identifies an unsupported format.
func checkUnsupportedMagic(head, name string) error {
	newFormatError := func(description, hint string) error {
		return diag.Errorf("this is %s, which hferry can't read as a file of rows", description).
			WithHint("%s", hint)
	}
	for _, format := range unsupportedFormats {
		if strings.HasPrefix(head, format.magic) {
			return newFormatError(format.description, format.hint)
		}
	}
	const tarMagicOffset = 257
	switch {
	case strings.HasPrefix(head, "ORC") && (getExtension(name) == ".orc" || strings.Contains(head, "\x00")):
		return newFormatError("an ORC file", convertInHiveHint)
	case len(head) > tarMagicOffset && strings.HasPrefix(head[tarMagicOffset:], "ustar") && head[tarMagicOffset-1] == 0:
		return newFormatError("a tar archive", "unpack it, and give the directory")
	}
	for _, c := range codecs {
		if c.matchMagic != nil && c.matchMagic(head) {
			return newFormatError("compressed twice", "decompress it once")
		}
	}
	return nil
}
