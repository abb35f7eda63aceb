package server

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"strings"
	"time"

	strictjson "github.com/go-json-experiment/json"

	"github.com/liop/liop/shared/admin"
	"github.com/liop/liop/shared/internal/envelope"
	"github.com/liop/liop/shared/internal/sandbox"
	"github.com/liop/liop/shared/protocol"
	"github.com/liop/liop/shared/receipt"
)

// analyze is the way of every call to a table, whichever transport brought it.
func (d *Dataset) analyze(ctx context.Context, call protocol.Call, entry *admin.Entry) (*protocol.Result, error) {
	s, version, now := d.server, d.current.Load(), time.Now()

	if err := s.callers.countLogicCall(ctx); err != nil {
		return nil, err
	}
	arguments, err := s.logicArguments(call.Arguments)
	if err != nil {
		return nil, err
	}
	entry.Program, entry.Params = arguments.Payload, string(arguments.Params)
	program, err := envelope.Parse(arguments.Payload)
	if err != nil {
		return nil, err
	}
	out, report, err := d.run(ctx, version, program, arguments.Params, now)
	entry.Spent, entry.Total = version.balance()
	entry.Cost = report.cost
	if err != nil {
		return nil, report.after(s.shieldError(inPayload(err, program)))
	}
	answer := protocol.Answer{Result: out.JSON, Notes: out.Notes, Accuracy: report.accuracy, Budget: report.budget, ImageID: program.ImageID()}
	if err := s.shieldAnswer(answer); err != nil {
		return nil, report.after(err)
	}
	result := receipt.Sign(s.key, answer,
		receipt.Statement{Params: arguments.Params, Nonce: call.Nonce, Snapshot: version.id, Policy: string(d.options.policy()), Time: now},
	)
	entry.Released = strings.Join(append([]string{string(answer.Result)}, answer.Notes...), "\n")
	entry.Accuracy, entry.Receipt = string(answer.Accuracy), receiptOf(result)
	return result, nil
}

// receiptOf finds a signed answer's receipt, which follows the result, without decoding the rest.
func receiptOf(result *protocol.Result) string {
	const member = `"zk_receipt":"`
	signed, _, _ := strings.Cut(result.Text[strings.LastIndex(result.Text, member)+len(member):], `"`)
	return signed
}

// run takes a program past the Guardian and into the sandbox, which holds an open
// table's rows, and can only ask a guarded table for aggregates.
func (d *Dataset) run(ctx context.Context, v *version, program envelope.Program, params json.RawMessage, now time.Time) (sandbox.Output, report, error) {
	if program.IsModule() {
		out, err := d.runModule(ctx, v, program, params, now)
		return out, report{}, err
	}
	if len(program.Body) > d.server.limits.PayloadBytes {
		return sandbox.Output{}, report{}, d.server.tooLarge()
	}
	tree, err := d.server.guardian.Check(program.Body)
	if err != nil {
		return sandbox.Output{}, report{}, err
	}
	job := sandbox.Job{Program: tree, Params: params, Now: now}
	if v.guard != nil {
		return v.guard.run(ctx, v.image, job, program.Line)
	}
	out, err := v.image.Run(ctx, job)
	return out, report{}, err
}

func (d *Dataset) runModule(ctx context.Context, v *version, program envelope.Program, params json.RawMessage, now time.Time) (sandbox.Output, error) {
	if v.guard != nil {
		return sandbox.Output{}, protocol.Refuse(protocol.ErrNotLifted,
			"a WASI module reads rows, and this table is %s; send JavaScript that returns aggregates", d.options.policy())
	}
	wasm, err := program.Module()
	if err != nil {
		return sandbox.Output{}, err
	}
	return v.image.RunModule(ctx, sandbox.ModuleJob{Wasm: wasm, Params: params, Now: now})
}

func (s *Server) shieldAnswer(answer protocol.Answer) error {
	if err := s.shield.CheckJSON(answer.Result); err != nil {
		return err
	}
	if err := s.shield.CheckText(strings.Join(answer.Notes, "\n")); err != nil {
		return err
	}
	// As text, because its keys are ours, and one may be forbidden in a result.
	return s.shield.CheckText(string(answer.Accuracy))
}

func (s *Server) tooLarge() error {
	return protocol.Refuse(protocol.ErrLimit, "a program and its params may each be %d KiB, and a module %d KiB; send a shorter one, with no data in it",
		s.limits.PayloadBytes>>10, s.limits.ModuleBytes>>10)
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
	maxPayload := s.limits.PayloadBytes
	if envelope.MayHoldModule(arguments.Payload) {
		maxPayload = base64.StdEncoding.EncodedLen(s.limits.ModuleBytes)
	}
	switch {
	case arguments.Payload == "":
		return arguments, protocol.Refuse(protocol.ErrInvalid, "there is no payload; %s", usage)
	case arguments.Params[0] != '{':
		return arguments, protocol.Refuse(protocol.ErrInvalid, "params is not an object; %s", usage)
	case len(arguments.Payload) > maxPayload || len(arguments.Params) > s.limits.PayloadBytes:
		return arguments, s.tooLarge()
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
