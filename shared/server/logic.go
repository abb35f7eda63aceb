package server

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	strictjson "github.com/go-json-experiment/json"

	"github.com/liop/liop/shared/internal/envelope"
	"github.com/liop/liop/shared/internal/sandbox"
	"github.com/liop/liop/shared/protocol"
	"github.com/liop/liop/shared/receipt"
)

// analyze is the way of every call to a table, whichever transport brought it.
func (d *Dataset) analyze(ctx context.Context, call protocol.Call) (*protocol.Result, error) {
	s, version, now := d.server, d.current.Load(), time.Now()

	arguments, err := s.logicArguments(call.Arguments)
	if err != nil {
		return nil, err
	}
	program, err := envelope.Parse(arguments.Payload)
	if err != nil {
		return nil, err
	}
	tree, err := s.guardian.Check(program.Body)
	if err != nil {
		return nil, inPayload(err, program)
	}
	out, err := version.image.Run(ctx, sandbox.Job{Program: tree, Params: arguments.Params, Now: now})
	if err != nil {
		return nil, s.shieldError(inPayload(err, program))
	}
	if err := s.shield.CheckJSON(out.JSON); err != nil {
		return nil, err
	}
	if err := s.shield.CheckText(strings.Join(out.Notes, "\n")); err != nil {
		return nil, err
	}
	return receipt.Sign(s.key,
		protocol.Answer{Result: out.JSON, Notes: out.Notes, ImageID: program.ImageID()},
		receipt.Statement{Params: arguments.Params, Nonce: call.Nonce, Snapshot: version.id, Policy: string(d.options.Policy), Time: now},
	), nil
}

func (s *Server) logicArguments(raw json.RawMessage) (protocol.LogicArguments, error) {
	const usage = `pass {"payload": "<JavaScript>"}, and optionally "params": {...}`
	var arguments protocol.LogicArguments
	if len(raw) > 0 {
		if err := strictjson.Unmarshal(raw, &arguments, strictjson.RejectUnknownMembers(true)); err != nil {
			return arguments, protocol.Refuse(protocol.ErrInvalid, "the arguments are not of the right form; %s", usage)
		}
	}
	if arguments.Params = bytes.TrimSpace(arguments.Params); len(arguments.Params) == 0 || string(arguments.Params) == "null" {
		arguments.Params = json.RawMessage("{}")
	}
	switch {
	case arguments.Payload == "":
		return arguments, protocol.Refuse(protocol.ErrInvalid, "there is no payload; %s", usage)
	case arguments.Params[0] != '{':
		return arguments, protocol.Refuse(protocol.ErrInvalid, "params is not an object; %s", usage)
	case max(len(arguments.Payload), len(arguments.Params)) > s.limits.PayloadBytes:
		return arguments, protocol.Refuse(protocol.ErrLimit,
			"the payload or params is over %d KiB; send a shorter program, with no data in it", s.limits.PayloadBytes>>10)
	}
	return arguments, nil
}

// inPayload counts a refusal's line from the top of the payload, as its author does.
func inPayload(err error, program envelope.Program) error {
	if refusal, ok := errors.AsType[*protocol.Refusal](err); ok && refusal.Line > 0 {
		return refusal.At(program.Line + min(refusal.Line-1, strings.Count(program.Body, "\n")))
	}
	return err
}

// shieldError keeps an error from carrying out what a result could not.
func (s *Server) shieldError(err error) error {
	if violation := s.shield.CheckText(err.Error()); violation != nil {
		return violation
	}
	return err
}
