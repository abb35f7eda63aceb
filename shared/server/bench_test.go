package server_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/liop/liop/shared/demo"
	"github.com/liop/liop/shared/internal/corpus"
	"github.com/liop/liop/shared/server"
)

// BenchmarkPrivateCall times the SDK's way in, with the receipt checked and a new measurement each time.
func BenchmarkPrivateCall(b *testing.B) {
	for _, rows := range []int{10_000, 1_000_000} {
		s, _ := serve(b, &server.Options{ThrowawayLedger: true}, demo.Patients(rows, 1), server.TableOptions{Budget: 1e6})
		calls := 0
		for _, program := range corpus.Speed() {
			b.Run(fmt.Sprintf("%d/%s", rows, program.ID), func(b *testing.B) {
				for b.Loop() {
					calls++
					must(ask(b.Context(), s, strings.ReplaceAll(program.Code, "$K", fmt.Sprintf("%d.%07d", 20+calls%40, calls))))(b)
				}
			})
		}
	}
}
