// Nexus is the node at which the peers of a mesh find each other.
// docs/agent.md lists the environment variables that it reads.
package main

import (
	"os"

	"github.com/liop/liop/shared/demo"
)

func main() {
	os.Exit(demo.Nexus.Main())
}
