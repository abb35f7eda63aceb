package rpc

import (
	"errors"
	"io"
	"strconv"
	"testing"
	"time"

	"github.com/liop/liop/shared/admin"
	"github.com/liop/liop/shared/protocol"
)

func TestCapacityInAll(t *testing.T) {
	var places capacity
	for i := range maxConnections + 1 {
		if _, ok := places.take("peer" + strconv.Itoa(i)); ok != (i < maxConnections) {
			t.Fatalf("connection %d: got %v", i, ok)
		}
	}
}

func TestAFullPortRefusesAndRecovers(t *testing.T) {
	server := NewServer(service{tool: echo}, nodeKey, admin.Public(), nil)
	dial := listen(t, server)
	var held []io.Closer
	for range maxConnectionsPerHost {
		client, err := Dial(t.Context(), dial, callerKey, nodeKey.ID(), "")
		if err != nil {
			t.Fatal(err)
		}
		held = append(held, client)
	}
	if _, err := Dial(t.Context(), dial, callerKey, nodeKey.ID(), ""); !errors.Is(err, protocol.ErrUnavailable) {
		t.Errorf("got %v", err)
	}
	for _, client := range held {
		client.Close()
	}
	if _, err := Dial(t.Context(), dial, callerKey, nodeKey.ID(), "wrong"); err == nil {
		t.Error("a wrong token passed")
	}
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(5 * time.Millisecond) {
		server.places.mu.Lock()
		taken := server.places.total + len(server.places.byHost)
		server.places.mu.Unlock()
		if taken == 0 {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal("closed and refused connections keep their places")
		}
	}
}
