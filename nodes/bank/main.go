// Bank is the demo node that serves synthetic bank accounts.
// docs/agent.md lists the environment variables that it reads.
package main

import (
	"os"

	"github.com/liop/liop/shared/demo"
)

func main() {
	os.Exit(demo.Bank.Main())
}
