package hdfs

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/hferry/hferry/engine/internal/hadooppb"
)

// A Hadoop RPC connection starts with a 7-byte preamble. Each later packet is a u32 length and delimited protobufs:
//
//	request:  RpcRequestHeaderProto | RequestHeaderProto | body
//	response: RpcResponseHeaderProto | body, unless the call failed
//	SASL:     either header, with the call id -33 | RpcSaslProto
const (
	rpcPreambleSize  = 7
	maxRPCPacketSize = 128 << 20 // the default of ipc.maximum.response.length
)

var errMalformedPacket = errors.New("malformed Hadoop RPC packet")

// A nameNodeConn is the socket under an hdfs/v2 client, which makes one call at a time. It adds what the library
// lacks: the block placement fields of create and addBlock, and the enforcement of hadoop.rpc.protection.
type nameNodeConn struct {
	net.Conn
	placer *blockPlacer
	sasl   *saslLayer // nil without Kerberos

	preambleSent   bool
	outbound       []byte         // an incomplete request
	inbound        bytes.Buffer   // the part of the last response that the library has not read
	allocatingFile *filePlacement // the file whose addBlock call is in flight
}

func (c *nameNodeConn) Write(data []byte) (int, error) {
	c.outbound = append(c.outbound, data...)
	var output []byte
	if !c.preambleSent && len(c.outbound) >= rpcPreambleSize {
		output = append(output, c.outbound[:rpcPreambleSize]...)
		c.outbound = c.outbound[rpcPreambleSize:]
		c.preambleSent = true
	}
	for c.preambleSent && len(c.outbound) >= 4 {
		end := 4 + int(binary.BigEndian.Uint32(c.outbound))
		if len(c.outbound) < end {
			break
		}
		packet, err := c.sasl.wrapRequest(c.addPlacement(c.outbound[:end]))
		if err != nil {
			return 0, err
		}
		output = append(output, packet...)
		c.outbound = c.outbound[end:]
	}
	if _, err := c.Conn.Write(output); err != nil {
		return 0, err
	}
	return len(data), nil
}

// addPlacement returns packet, with the placement fields appended if it is a create or addBlock request.
func (c *nameNodeConn) addPlacement(packet []byte) []byte {
	c.allocatingFile = nil
	messages := splitPacket(packet)
	if len(messages) != 3 {
		return packet
	}
	var fields []byte
	switch decodeMessage[hadooppb.RequestHeaderProto](messages[1]).GetMethodName() {
	case "create":
		fields = c.placer.encodeCreateFields(messages[2])
	case "addBlock":
		fields, c.allocatingFile = c.placer.encodeAddBlockFields(messages[2])
	default:
		return packet
	}
	return joinPacket(messages[0], messages[1], slices.Concat(messages[2], fields))
}

func (c *nameNodeConn) Read(buffer []byte) (int, error) {
	if c.inbound.Len() == 0 {
		if err := c.receiveResponse(); err != nil {
			c.inbound.Reset()
			return 0, err
		}
	}
	return c.inbound.Read(buffer)
}

func (c *nameNodeConn) receiveResponse() error {
	if _, err := io.CopyN(&c.inbound, c.Conn, 4); err != nil {
		return err
	}
	size := binary.BigEndian.Uint32(c.inbound.Bytes())
	if size > maxRPCPacketSize {
		return fmt.Errorf("%w: length %d exceeds %d", errMalformedPacket, size, maxRPCPacketSize)
	}
	if _, err := io.CopyN(&c.inbound, c.Conn, int64(size)); err != nil {
		return err
	}
	packet := c.inbound.Bytes()
	if err := c.sasl.checkResponse(packet); err != nil || c.allocatingFile == nil {
		return err
	}
	packet, err := c.sasl.unwrapResponse(packet)
	if messages := splitPacket(packet); len(messages) == 2 {
		c.placer.recordPipeline(c.allocatingFile, messages[1])
	}
	return err
}

// splitPacket returns the messages of packet, or nil if it is malformed. Bytes after the packet's end are ignored.
func splitPacket(packet []byte) [][]byte {
	if len(packet) < 4 || int64(binary.BigEndian.Uint32(packet)) > int64(len(packet)-4) {
		return nil
	}
	var messages [][]byte
	for rest := packet[4:][:binary.BigEndian.Uint32(packet)]; len(rest) > 0; {
		message, size := protowire.ConsumeBytes(rest)
		if size < 0 {
			return nil
		}
		messages = append(messages, message)
		rest = rest[size:]
	}
	return messages
}

// decodeMessage returns the fields of encoded that precede any malformed one. hdfs/v2 decodes the same bytes, and
// reports the error.
func decodeMessage[T any, P interface {
	*T
	proto.Message
}](encoded []byte) P {
	message := P(new(T))
	_ = proto.Unmarshal(encoded, message)
	return message
}

func encodeMessage(message proto.Message) []byte {
	encoded, _ := proto.Marshal(message) // cannot fail: hadooppb has no required fields
	return encoded
}

func joinPacket(messages ...[]byte) []byte {
	packet := make([]byte, 4)
	for _, message := range messages {
		packet = protowire.AppendBytes(packet, message)
	}
	binary.BigEndian.PutUint32(packet, uint32(len(packet)-4))
	return packet
}
