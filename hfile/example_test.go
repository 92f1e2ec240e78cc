package hfile_test

import (
	"bytes"
	"fmt"
	"log"

	"github.com/hferry/hferry/hfile"
)

func Example() {
	var file bytes.Buffer
	writer, err := hfile.NewWriter(&file, hfile.WriterOptions{Codec: hfile.Snappy, Bloom: hfile.BloomRow})
	if err != nil {
		log.Fatal(err)
	}
	for _, fruit := range []string{"apple", "pear", "plum"} { // in HBase's order
		cell := hfile.Cell{
			Row: []byte(fruit), Family: []byte("info"), Qualifier: []byte("stock"),
			Timestamp: 1700000000000, Type: hfile.Put, Value: []byte{0, 7},
		}
		if err := writer.Append(&cell); err != nil {
			log.Fatal(err)
		}
	}
	if err := writer.Close(); err != nil {
		log.Fatal(err)
	}

	reader, err := hfile.Open(bytes.NewReader(file.Bytes()), int64(file.Len()))
	if err != nil {
		log.Fatal(err)
	}
	scanner := reader.NewScanner()
	for scanner.Seek([]byte("p")); scanner.Next(); {
		fmt.Println(scanner.Cell().KeyString(), hfile.Escape(scanner.Cell().Value))
	}
	if err := scanner.Err(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// pear/info:stock/1700000000000/Put \x00\x07
	// plum/info:stock/1700000000000/Put \x00\x07
}
