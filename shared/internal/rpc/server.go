package rpc

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"runtime"
	"runtime/debug"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/liop/liop/shared/admin"
	"github.com/liop/liop/shared/identity"
	"github.com/liop/liop/shared/internal/channel"
	"github.com/liop/liop/shared/protocol"
)

const (
	maxCallsPerConnection = 256
	maxHeaderSize         = 8 << 10
)

// A Server offers a service to the callers that an [admin.Access] admits.
type Server struct {
	service protocol.Service
	key     *identity.Key
	access  admin.Access
	log     *slog.Logger
	grpc    *grpc.Server
	places  capacity

	// gRPC's Stop waits for connections that it has not finished accepting, so these end them.
	accepting, connected      context.Context
	stopAccepting, disconnect context.CancelFunc
}

// NewServer returns a server that proves itself with key. A nil access admits
// nobody, and a nil log discards. The service finds each caller with [protocol.CallerFrom].
func NewServer(service protocol.Service, key *identity.Key, access admin.Access, log *slog.Logger) *Server {
	s := &Server{service: service, key: key, access: access, log: cmp.Or(log, slog.New(slog.DiscardHandler))}
	s.accepting, s.stopAccepting = context.WithCancel(context.Background())
	s.connected, s.disconnect = context.WithCancel(context.Background())
	s.grpc = grpc.NewServer(
		grpc.Creds(sealed{accept: s.accept}),
		grpc.ForceServerCodecV2(codec{}),
		grpc.ConnectionTimeout(channel.HandshakeTimeout),
		grpc.MaxRecvMsgSize(maxMessageSize),
		grpc.MaxHeaderListSize(maxHeaderSize),
		grpc.MaxConcurrentStreams(maxCallsPerConnection),
		grpc.StaticStreamWindowSize(windowSize),
		grpc.StaticConnWindowSize(windowSize),
		grpc.ReadBufferSize(0),                               // the channel has one
		grpc.NumStreamWorkers(uint32(runtime.GOMAXPROCS(0))), // a reused goroutine has already grown its stack
	)
	s.grpc.RegisterService(&grpc.ServiceDesc{
		ServiceName: serviceName,
		Methods: []grpc.MethodDesc{
			s.method(methodCallTool, s.callTool),
			s.method(methodGetPrompt, s.getPrompt),
			s.method(methodReadResource, s.readResource),
		},
	}, nil)
	return s
}

// Serve accepts connections until Stop, then closes the listener and returns
// nil. It may run on several listeners at once.
func (s *Server) Serve(listener net.Listener) error {
	if err := s.grpc.Serve(listener); !errors.Is(err, grpc.ErrServerStopped) {
		return err
	}
	return nil
}

// Stop refuses new calls and lets running ones finish. When ctx ends it cancels them and returns.
func (s *Server) Stop(ctx context.Context) {
	s.stopAccepting()
	defer s.disconnect()
	drained := make(chan struct{})
	go func() {
		s.grpc.GracefulStop()
		close(drained)
	}()
	select {
	case <-drained:
	case <-ctx.Done():
	}
}

var errFull = errors.New("too many connections")

func (s *Server) accept(raw net.Conn) (*channel.Conn, protocol.Caller, error) {
	address := fmt.Sprint(raw.RemoteAddr())
	release, ok := s.places.take(address)
	if !ok {
		s.log.Debug("too many connections", "address", address)
		return nil, protocol.Caller{}, errFull // gRPC closes it
	}
	conn, err := channel.Server(s.accepting, raw, s.key, s.access)
	if err != nil {
		release()
		level := slog.LevelDebug // anyone can cause these, so they must not fill the log
		if errors.Is(err, channel.ErrAccess) {
			level = slog.LevelError
		}
		s.log.Log(s.accepting, level, "handshake failed", "address", address, "error", err)
		return nil, protocol.Caller{}, err
	}
	conn.KeepAlive(heartbeat)
	go func() {
		defer release()
		select {
		case <-s.connected.Done():
			conn.Close()
		case <-conn.Closed():
		}
	}()
	return conn, protocol.Caller{PeerID: conn.PeerID(), TokenID: conn.TokenID(), Session: rand.Text(), Address: address}, nil
}

type handler func(context.Context, message) (*protocol.Result, error)

// method turns a handler's outcome into a reply. Only a refusal's words reach the caller.
func (s *Server) method(name string, handle handler) grpc.MethodDesc {
	return grpc.MethodDesc{MethodName: name, Handler: func(_ any, ctx context.Context, read func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
		reply, err := s.run(ctx, read, handle)
		switch {
		case err == nil:
			if refusal := reply.checkLimits("result"); refusal != nil {
				reply = refusalReply(refusal)
			}
			return &reply, nil
		case ctx.Err() != nil && errors.Is(err, ctx.Err()):
			return nil, status.FromContextError(ctx.Err()).Err()
		default:
			s.log.Error("call failed", "method", name, "error", err)
			return nil, status.Error(codes.Internal, "internal error")
		}
	}}
}

func (s *Server) run(ctx context.Context, read func(any) error, handle handler) (reply message, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	result, err := s.dispatch(ctx, read, handle)
	if refusal, ok := errors.AsType[*protocol.Refusal](err); ok {
		return refusalReply(refusal), nil
	}
	if err != nil {
		return nil, err
	}
	return resultReply(result), nil
}

func (s *Server) dispatch(ctx context.Context, read func(any) error, handle handler) (*protocol.Result, error) {
	var request message
	if read(&request) != nil {
		return nil, errBadRequest
	}
	// The token is checked after the read, which a caller can drag out past a revocation.
	remote, _ := peer.FromContext(ctx)
	caller := remote.AuthInfo.(authInfo).caller
	if err := s.authorize(ctx, caller); err != nil {
		return nil, err
	}
	return handle(protocol.WithCaller(ctx, caller), request)
}

func (s *Server) authorize(ctx context.Context, caller protocol.Caller) error {
	if caller.TokenID == "" && s.access.Public() {
		return nil
	}
	if ok, err := s.access.Admits(ctx, caller.TokenID); ok || err != nil {
		return err
	}
	return protocol.Refuse(protocol.ErrUnauthorized, "the token was revoked; ask the node's owner for a new one")
}

var errBadRequest = protocol.Refuse(protocol.ErrInvalid, "the request is not a %s message; use a LIOP client", serviceName)

func (s *Server) callTool(ctx context.Context, request message) (*protocol.Result, error) {
	if len(request) != 3 {
		return nil, errBadRequest
	}
	return s.service.CallTool(ctx, protocol.Call{Tool: request[0], Arguments: bytesOrNil(request[1]), Nonce: bytesOrNil(request[2])})
}

func bytesOrNil(field string) []byte { return append([]byte(nil), field...) }

func (s *Server) getPrompt(ctx context.Context, request message) (*protocol.Result, error) {
	if len(request)%2 != 1 {
		return nil, errBadRequest
	}
	arguments := map[string]string{}
	for i := 1; i < len(request); i += 2 {
		arguments[request[i]] = request[i+1]
	}
	text, err := s.service.GetPrompt(ctx, request[0], arguments)
	return &protocol.Result{Text: text}, err
}

func (s *Server) readResource(ctx context.Context, request message) (*protocol.Result, error) {
	if len(request) != 1 {
		return nil, errBadRequest
	}
	text, err := s.service.ReadResource(ctx, request[0])
	return &protocol.Result{Text: text}, err
}
