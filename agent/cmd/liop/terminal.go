package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
)

// printable drops the characters with which a peer's text could drive a terminal or reorder a line.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
			return -1
		}
		return r
	}, text)
}

// oneLine is printable for text that must not pass for further lines or columns.
func oneLine(text string) string {
	return strings.Join(strings.Fields(printable(text)), " ")
}

// say prints for a person.
func say(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprint(cmd.OutOrStdout(), printable(fmt.Sprintf(format, args...)))
}

// note prints a remark that is no part of the command's output.
func note(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprint(cmd.ErrOrStderr(), printable(fmt.Sprintf(format, args...)))
}

// sayExactly prints text byte for byte, as a receipt needs, except on a terminal.
func sayExactly(cmd *cobra.Command, text string) error {
	if info, err := os.Stdout.Stat(); err != nil || info.Mode()&os.ModeCharDevice != 0 {
		text = printable(text)
	}
	_, err := fmt.Fprintln(cmd.OutOrStdout(), text)
	return err
}

func sayJSON(cmd *cobra.Command, value any) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return sayExactly(cmd, string(text))
}

// indented lays JSON out over lines, and leaves anything else as it is.
func indented(text []byte) string {
	var out bytes.Buffer
	if json.Indent(&out, text, "", "  ") != nil {
		return string(text)
	}
	return out.String()
}

// maxInputBytes is far above any program or result that a node accepts by default.
const maxInputBytes = 16 << 20

// readInput reads the named file, or standard input for "-".
func readInput(cmd *cobra.Command, path string) ([]byte, error) {
	in := cmd.InOrStdin()
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		in = file
	}
	data, err := io.ReadAll(io.LimitReader(in, maxInputBytes+1))
	if len(data) > maxInputBytes {
		return nil, fmt.Errorf("%s is over %d MiB, too large for a program or a result", path, maxInputBytes>>20)
	}
	return bytes.TrimPrefix(data, []byte("\ufeff")), err
}

// jsonObject checks an input that may be empty, and otherwise must be a JSON object.
func jsonObject(what, text string) (json.RawMessage, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return nil, nil
	}
	if !strings.HasPrefix(text, "{") || !json.Valid([]byte(text)) {
		return nil, fmt.Errorf(`%s must be a JSON object, such as {"minAge": 40}`, what)
	}
	return json.RawMessage(text), nil
}
