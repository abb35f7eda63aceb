package bridge

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// maxLineBytes leaves room for a payload far above the nodes' default limit, so
// that the node, which knows the request's id, is the one to refuse it.
const maxLineBytes = 16 << 20

var errLineTooLong = errors.New("line too long")

// A link is the stdio transport. The SDK's own ends the session on one bad line,
// and drops the replies that are due when the input ends.
type link struct {
	bridge  *bridge
	session atomic.Pointer[mcp.ServerSession]
	// requests carries requests to the session; nil ends it.
	requests chan *jsonrpc.Request

	// Only the pump, of which one runs at a time, uses in and started.
	in *bufio.Reader
	// started says that this session has had a request that fixed its era.
	started bool

	writing sync.Mutex
	out     io.Writer
	// greeted says that the client has had a result, and so is ready for notifications.
	greeted bool

	pending pending
	ended   chan error    // receives once, when the input ends or the output breaks
	closed  chan struct{} // closed when nothing more may be read or written
}

func newLink(b *bridge, in io.Reader, out io.Writer) *link {
	return &link{
		bridge: b, requests: make(chan *jsonrpc.Request),
		in: bufio.NewReaderSize(in, 64<<10), out: out,
		ended: make(chan error, 1), closed: make(chan struct{}),
	}
}

func (l *link) Connect(context.Context) (mcp.Connection, error) { return l, nil }
func (l *link) SessionID() string                               { return "" }

// Close ends one session, which the link outlives.
func (l *link) Close() error { return nil }

func (l *link) shut() { close(l.closed) }

func (l *link) isShut() bool {
	select {
	case <-l.closed:
		return true
	default:
		return false
	}
}

func (l *link) end(err error) {
	select {
	case l.ended <- err:
	default:
	}
}

// runSessions runs one session, and another each time that the client starts over.
func (l *link) runSessions() {
	for !l.isShut() {
		session, err := l.bridge.server.Connect(l.bridge.life, l, nil)
		if err == nil {
			l.session.Store(session)
			err = session.Wait()
		}
		if err != nil {
			l.end(err)
			return
		}
	}
}

// Read outlasts the input, because the SDK discards every reply once Read has failed.
func (l *link) Read(context.Context) (jsonrpc.Message, error) {
	select {
	case request := <-l.requests:
		if request != nil {
			return request, nil
		}
	case <-l.closed:
	}
	return nil, io.EOF
}

func (l *link) deliver(request *jsonrpc.Request) {
	select {
	case l.requests <- request:
	case <-l.closed:
	}
}

// pump reads requests until the input ends.
func (l *link) pump() {
	for {
		request, err := l.next()
		if errors.Is(err, io.EOF) {
			l.end(nil)
			return
		}
		if err != nil {
			l.end(fmt.Errorf("reading from the MCP client: %w", err))
			return
		}
		if !l.admit(request) {
			continue
		}
		if run := l.directCall(request); run != nil {
			// The call keeps this thread, which is awake; the reading moves to another.
			go l.pump()
			run()
			return
		}
		l.deliver(request)
	}
}

// admit keeps the books on a request, and answers it if it cannot be taken.
func (l *link) admit(request *jsonrpc.Request) bool {
	if !request.IsCall() {
		l.noteCancellation(request)
		return true
	}
	if request.Method == "initialize" && l.started {
		// A client that probed with server/discover may fall back to
		// initialize, which the SDK accepts only from a new session.
		l.pending.wait(l.bridge.life, finishTime)
		l.pending.abandon()
		l.deliver(nil)
	}
	l.started = l.started || request.Method != "ping"
	id, refusal := l.pending.add(request.ID, request.Method == "subscriptions/listen")
	if refusal != nil {
		l.send(encodeError(id, refusal))
	}
	return refusal == nil
}

// next returns the next request, and answers bad lines itself.
func (l *link) next() (*jsonrpc.Request, error) {
	for {
		line, err := l.readLine()
		switch {
		case l.isShut():
			return nil, io.EOF
		case errors.Is(err, errLineTooLong):
			l.send(encodeError(jsonrpc.ID{}, invalidRequest("the message is over %d MiB; send a smaller one", maxLineBytes>>20)))
		case len(bytes.TrimSpace(line)) > 0:
			request, id, refusal := decodeRequest(line)
			if request != nil {
				return request, nil
			}
			if refusal != nil {
				l.send(encodeError(id, refusal))
			}
		case err != nil:
			return nil, err
		}
	}
}

// readLine returns a line that is valid until the next call. It skips, and never holds, one that is too long.
func (l *link) readLine() ([]byte, error) {
	part, err := l.in.ReadSlice('\n')
	if !errors.Is(err, bufio.ErrBufferFull) {
		return part, err
	}
	line, size := bytes.Clone(part), len(part)
	for errors.Is(err, bufio.ErrBufferFull) {
		part, err = l.in.ReadSlice('\n')
		if size += len(part); size <= maxLineBytes {
			line = append(line, part...)
		}
	}
	if size > maxLineBytes {
		return nil, errLineTooLong
	}
	return line, err
}

func (l *link) Write(_ context.Context, message jsonrpc.Message) error {
	line, err := encodeMessage(message)
	if err != nil {
		return err
	}
	l.writing.Lock()
	defer l.writing.Unlock()
	switch message := message.(type) {
	case *jsonrpc.Response:
		// The client may use the id again as soon as it has read the reply.
		wanted, written := l.pending.release(message.ID)
		defer written()
		if !wanted {
			return nil
		}
		l.greeted = l.greeted || message.Error == nil
	case *jsonrpc.Request:
		if strings.HasSuffix(message.Method, "/list_changed") && !l.greeted {
			return nil
		}
		l.greeted = true // a subscription's acknowledgement
	}
	l.write(line)
	return nil
}

func (l *link) send(line []byte) {
	l.writing.Lock()
	defer l.writing.Unlock()
	l.write(line)
}

func (l *link) write(line []byte) {
	if l.isShut() {
		return
	}
	if _, err := l.out.Write(append(line, '\n')); err != nil {
		l.end(fmt.Errorf("writing to the MCP client: %w", err))
	}
}
