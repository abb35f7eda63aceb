package rpc

import (
	"context"
	"errors"
	"net"

	"google.golang.org/grpc/credentials"

	"github.com/liop/liop/shared/internal/channel"
	"github.com/liop/liop/shared/protocol"
)

const securityProtocol = "liop-channel"

// sealed gives gRPC the channel in place of TLS.
type sealed struct {
	accept func(net.Conn) (*channel.Conn, protocol.Caller, error) // nil in a client
}

type authInfo struct {
	credentials.CommonAuthInfo
	caller protocol.Caller
}

var private = credentials.CommonAuthInfo{SecurityLevel: credentials.PrivacyAndIntegrity}

func (authInfo) AuthType() string { return securityProtocol }

// ClientHandshake finds the work done: Dial does it, because gRPC would flatten a refusal into text.
func (sealed) ClientHandshake(_ context.Context, _ string, conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	if _, ok := conn.(*channel.Conn); !ok {
		return nil, nil, errors.New("the connection is not sealed")
	}
	return conn, authInfo{CommonAuthInfo: private}, nil
}

func (s sealed) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	conn, caller, err := s.accept(raw)
	if err != nil {
		return nil, nil, err
	}
	return conn, authInfo{CommonAuthInfo: private, caller: caller}, nil
}

func (sealed) Info() credentials.ProtocolInfo {
	return credentials.ProtocolInfo{SecurityProtocol: securityProtocol}
}

func (s sealed) Clone() credentials.TransportCredentials { return s }

func (sealed) OverrideServerName(string) error { return nil }
