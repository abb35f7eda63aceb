package client

import (
	"errors"
	"strconv"
	"testing"
	"time"
)

func TestLinksAreBoundedAndExpire(t *testing.T) {
	var ls links
	closed := map[int]bool{}
	acquire := func(i int) *link {
		return ls.acquire(credential{token: strconv.Itoa(i)}, func() *link {
			return &link{ready: make(chan struct{}), close: func() { closed[i] = true }}
		})
	}
	var held []*link
	for i := range maxLinks {
		held = append(held, acquire(i))
	}
	if acquire(-1) != nil {
		t.Fatal("a link in use gave up its place")
	}

	held[2].err = errors.New("wrong token")
	close(held[2].ready)
	for _, l := range held[:4] {
		ls.release(l)
	}
	held[1].lastUsed = time.Now().Add(-time.Minute)
	for i, victim := range []int{2, 1} { // the failed one, then the longest idle
		if acquire(-1-i) == nil || !closed[victim] || len(closed) != i+1 {
			t.Fatalf("closed %v, want %d next", closed, victim)
		}
	}

	if ls.expire(time.Now()); len(ls.open) != maxLinks {
		t.Fatal("a fresh link expired")
	}
	if ls.expire(time.Now().Add(2 * maxIdle)); len(ls.open) != maxLinks-2 || !closed[0] || !closed[3] {
		t.Errorf("%d are open, and %v closed", len(ls.open), closed)
	}
}
