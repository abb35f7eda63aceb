package client_test

import (
	"context"
	"fmt"
	"log"

	"github.com/liop/liop/shared/client"
	"github.com/liop/liop/shared/mesh"
)

// With `liop demo` running, this asks the Oracle a question and checks its receipt.
func Example() {
	ctx := context.Background()
	c, err := client.Connect(ctx, &client.Options{Mesh: mesh.Options{NexusURL: "http://127.0.0.1:13000"}})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	answer, err := c.Analyze(ctx, "Analyze_HFT_Market_Data",
		"return env.records.filter(r => r.volume > env.params.over).length", map[string]int{"over": 100})
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Println(string(answer.Result))
}
