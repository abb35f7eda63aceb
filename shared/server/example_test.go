package server_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"

	"github.com/liop/liop/shared/protocol"
	"github.com/liop/liop/shared/receipt"
	"github.com/liop/liop/shared/server"
	"github.com/liop/liop/shared/table"
)

func Example() {
	ctx := context.Background()
	type reading struct {
		Celsius float64 `json:"celsius"`
	}
	rows, err := table.From([]reading{{18}, {21}, {24}})
	if err != nil {
		log.Fatal(err)
	}
	node := server.New("weather", nil)
	if _, err := node.AddTable(ctx, "readings", rows, &server.TableOptions{Policy: server.Open}); err != nil {
		log.Fatal(err)
	}

	// bridge.ServeStdio(ctx, node, nil) would serve it to an MCP client. Here we call it ourselves.
	result, err := receipt.Call(ctx, node.Signer(), protocol.Call{
		Tool:      "analyze_readings",
		Arguments: json.RawMessage(`{"payload": "return Math.max(...env.records.map(r => r.celsius))"}`),
	}, node.CallTool)
	if err != nil {
		log.Fatal(err)
	}
	var answer protocol.Answer
	if err := json.Unmarshal([]byte(result.Text), &answer); err != nil {
		log.Fatal(err)
	}
	fmt.Println(string(answer.Result), node.Close())
	// Output: 24 <nil>
}
