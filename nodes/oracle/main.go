// Oracle is the demo node that serves a moving window of synthetic market ticks.
// docs/agent.md lists the environment variables that it reads.
package main

import (
	"os"

	"github.com/liop/liop/shared/demo"
)

func main() {
	os.Exit(demo.Oracle.Main())
}
