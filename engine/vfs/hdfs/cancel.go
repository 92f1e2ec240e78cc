package hdfs

import (
	"context"
	"net"
	"time"
)

// gracePeriod bounds each wait after the job's context is cancelled. It is not zero, because cleanup follows.
const gracePeriod = 3 * time.Second

// dialServer connects to address. After h.ctx is cancelled, each read or write times out within gracePeriod.
func (h *nameService) dialServer(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	wrapped := &cancellableConn{Conn: conn, ctx: h.ctx}
	wrapped.stopWatching = context.AfterFunc(h.ctx, wrapped.limitDeadline)
	return wrapped, nil
}

type cancellableConn struct {
	net.Conn
	ctx          context.Context
	stopWatching func() bool
}

func (c *cancellableConn) limitDeadline() {
	if c.ctx.Err() != nil {
		_ = c.SetDeadline(time.Now().Add(gracePeriod)) // fails only on a closed connection
	}
}

func (c *cancellableConn) Read(buffer []byte) (int, error) {
	c.limitDeadline()
	return c.Conn.Read(buffer)
}

func (c *cancellableConn) Write(data []byte) (int, error) {
	c.limitDeadline()
	return c.Conn.Write(data)
}

func (c *cancellableConn) Close() error {
	c.stopWatching()
	return c.Conn.Close()
}
