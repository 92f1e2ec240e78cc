package text

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"

	"github.com/hferry/hferry/lua/diag"
)

const utf8BOM = "\xEF\xBB\xBF"

var byteOrderMarks = []struct {
	prefix, name string
	encoding     encoding.Encoding
}{
	{utf8BOM, "UTF-8", nil},
	{"\xFF\xFE\x00\x00", "UTF-32", utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)},
	{"\x00\x00\xFE\xFF", "UTF-32", utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)},
	{"\xFF\xFE", "UTF-16", unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)},
	{"\xFE\xFF", "UTF-16", unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)},
}

// toUTF8 discards a byte order mark, whose length it returns as bomLength, and transcodes raw if the BOM or charset
// requires it.
func toUTF8(raw *bufio.Reader, charset string) (text io.Reader, bomLength int, isTranscoded bool, err error) {
	var sourceEncoding encoding.Encoding
	if charset != "" {
		sourceEncoding, _ = ianaindex.IANA.Encoding(charset)
		if sourceEncoding == nil {
			if sourceEncoding, err = htmlindex.Get(charset); err != nil {
				return nil, 0, false, diag.Errorf("the charset %q is unknown", charset).
					WithHint("use a name such as windows-1252, iso-8859-1, gbk, shift_jis or utf-16le")
			}
		}
	}
	if _, err := raw.Peek(4); err != nil && !errors.Is(err, io.EOF) {
		return nil, 0, false, err
	}
	head, _ := raw.Peek(raw.Buffered())
	for _, byteOrderMark := range byteOrderMarks {
		if bytes.HasPrefix(head, []byte(byteOrderMark.prefix)) {
			bomLength, _ = raw.Discard(len(byteOrderMark.prefix))
			if sourceEncoding != unicode.UTF8 || byteOrderMark.encoding != nil {
				sourceEncoding, charset = byteOrderMark.encoding, byteOrderMark.name
			}
			break
		}
	}
	if sourceEncoding != nil {
		return transform.NewReader(
			raw,
			&strictDecoder{sourceEncoding.NewDecoder(), sourceEncoding, charset},
		), bomLength, true, nil
	}
	if name := detectUTF16(head); bomLength == 0 && name != "" {
		return nil, 0, false, diag.Errorf("every other byte is zero, as in UTF-16 with no byte order mark").
			WithHint("set charset = %q", name)
	}
	return raw, bomLength, false, nil
}

func detectUTF16(head []byte) string {
	var zeroCounts [2]int
	for i, c := range head {
		if c == 0 {
			zeroCounts[i%2]++
		}
	}
	for parity, name := range []string{"utf-16be", "utf-16le"} {
		if zeroCounts[parity] >= max(3, len(head)/3) && zeroCounts[1-parity] == 0 {
			return name
		}
	}
	return ""
}

// A strictDecoder returns an error where x/text would replace undecodable bytes with U+FFFD.
type strictDecoder struct {
	transform.Transformer
	encoding encoding.Encoding
	name     string
}

func (d *strictDecoder) Transform(dst, src []byte, atEOF bool) (nDst, nSrc int, err error) {
	nDst, nSrc, err = d.Transformer.Transform(dst, src, atEOF)
	invalidOffset := bytes.Index(dst[:nDst], []byte("\uFFFD"))
	if invalidOffset < 0 {
		return nDst, nSrc, err
	}
	// If the input contains a literal U+FFFD, the output encodes back to src.
	if reencoded, encodeErr := d.encoding.NewEncoder().
		Bytes(dst[:nDst]); encodeErr == nil &&
		bytes.Equal(reencoded, src[:nSrc]) {
		return nDst, nSrc, err
	}
	return invalidOffset, nSrc, diag.Errorf("invalid byte sequence for charset %s", d.name).
		WithHint("set `charset` to the file's encoding, or repair the file")
}
