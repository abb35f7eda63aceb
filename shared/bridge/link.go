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
	in *bufio.Reader
	// started says that this session has had a request that fixed its era.
	started bool
	// restart is the initialize request with which the next session begins.
	restart *jsonrpc.Request

	writing sync.Mutex
	out     io.Writer
	// greeted says that the client has had a result, and so is ready for notifications.
	greeted bool

	pending pending
	ended   chan error    // receives once, when the input ends or the output breaks
	closed  chan struct{} // closed when nothing more may be read or written
}

func newLink(in io.Reader, out io.Writer) *link {
	return &link{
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

// Read returns the next request that the SDK should see, and answers bad lines itself.
func (l *link) Read(ctx context.Context) (jsonrpc.Message, error) {
	for {
		request, err := l.next()
		if err != nil {
			if errors.Is(err, io.EOF) {
				l.end(nil)
			} else {
				l.end(fmt.Errorf("reading from the MCP client: %w", err))
			}
			// The SDK discards every later reply once Read has failed.
			<-l.closed
			return nil, io.EOF
		}
		if !request.IsCall() {
			return request, nil
		}
		if request.Method == "initialize" && l.started {
			// A client that probed with server/discover may fall back to
			// initialize, which the SDK accepts only from a new session.
			l.pending.wait(ctx, finishTime)
			l.pending.clear()
			l.restart, l.started = request, false
			return nil, io.EOF
		}
		// A subscription lasts as long as the session: nobody waits for its reply.
		if request.Method != "subscriptions/listen" {
			if id, refusal := l.pending.add(request.ID); refusal != nil {
				l.send(encodeError(id, refusal))
				continue
			}
		}
		l.started = l.started || request.Method != "ping"
		return request, nil
	}
}

func (l *link) next() (*jsonrpc.Request, error) {
	if request := l.restart; request != nil {
		l.restart = nil
		return request, nil
	}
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
		l.greeted = l.greeted || message.Error == nil
		// The client may use the id again as soon as it has read the reply.
		defer l.pending.release(message.ID)()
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
