package source

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/liop/liop/shared/table"
)

const maxLineBytes = 16 << 20

func readJSONLines(ctx context.Context, in input) (*table.Table, error) {
	b := table.NewBuilder()
	lines := bufio.NewScanner(text(in))
	lines.Buffer(make([]byte, 64<<10), maxLineBytes)
	line := 1
	for ; lines.Scan(); line++ {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		if err := b.AppendJSON(lines.Bytes()); err != nil {
			return nil, atLine(line, err)
		}
	}
	if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		return nil, fmt.Errorf("line %d: over %d MiB long; write one object to a line", line, maxLineBytes>>20)
	} else if err != nil {
		return nil, err
	}
	return b.Table()
}
