package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/liop/liop/shared/receipt"
)

func verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "verify FILE",
		Short:   "Check a saved result against its receipt, offline",
		Long:    "Check the result object in FILE (- for standard input), as liop call --json prints it.",
		Example: "  liop verify answer.json --program query.js --signer 12D3KooW...",
		Args:    withUsage(cobra.ExactArgs(1)),
	}
	program := cmd.Flags().String("program", "", "require that it answers the program in this `FILE`")
	params := cmd.Flags().String("params", "", "require these parameters, as a `JSON` object; {} for none")
	signer := cmd.Flags().String("signer", "", "require the signature of the node with this peer `ID`")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		for _, name := range []string{"program", "params", "signer"} {
			// An unset shell variable must not turn a check off.
			if flag := cmd.Flag(name); flag.Changed && strings.TrimSpace(flag.Value.String()) == "" {
				return fmt.Errorf("--%s is empty; give it a value or leave it out", name)
			}
		}
		answer, err := readInput(cmd, args[0])
		if err != nil {
			return err
		}
		want := receipt.Expected{Signer: *signer}
		if want.Params, err = jsonObject("--params", *params); err != nil {
			return err
		}
		if *program != "" {
			payload, err := readInput(cmd, *program)
			if err != nil {
				return err
			}
			if want.Payload = payloadOf(payload); want.Payload == "" {
				return errors.New("the --program file is empty; give the program that was run")
			}
		}
		journal, err := receipt.Verify(answer, want)
		if err != nil {
			return err
		}
		sayVerdict(cmd, journal, want)
		return nil
	}
	return cmd
}

func sayVerdict(cmd *cobra.Command, journal *receipt.Journal, want receipt.Expected) {
	say(cmd, "The receipt is valid. It states:\n  signer    %s\n  program   %s\n  policy    %s\n  snapshot  %s\n  time      %s\n",
		oneLine(journal.Signer), oneLine(journal.ImageID), oneLine(journal.Policy), oneLine(journal.Snapshot), journal.Time.UTC().Format(time.RFC3339))

	checked, unchecked := []string{"the result is the one that was signed"}, []string{}
	sort := func(given bool, holds, open string) {
		if given {
			checked = append(checked, holds)
		} else {
			unchecked = append(unchecked, open)
		}
	}
	sort(want.Signer != "", "the signer is the node that you named", "who signed: anyone can make a key and a valid receipt (add --signer ID)")
	sort(want.Payload != "", "the program is the one that you gave", "which program ran (add --program FILE)")
	sort(want.Params != nil, "the parameters are those that you gave", "which parameters it had (add --params JSON)")
	unchecked = append(unchecked,
		"that it is fresh: only the caller knew the nonce, and the time is by the node's clock",
		"that it is true: a receipt is a signed statement, and a dishonest node can sign a lie")
	say(cmd, "Checked:\n  %s\nNot checked:\n  %s\n", strings.Join(checked, "\n  "), strings.Join(unchecked, "\n  "))
}
