// A WASI command for the tests. Its params say what to do.
package main

import (
	"bufio"
	"crypto/rand"
	"os"
	"strconv"
	"strings"
)

var kept [][]byte

func main() {
	rows, last := 0, ""
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); rows++ {
		last = lines.Text()
	}
	noise := make([]byte, 1<<20)
	for {
		switch strings.Split(os.Args[1], `"`)[3] {
		case "count":
			os.Stdout.WriteString("[\n" + strconv.Itoa(rows) + ", " + last + "]\n")
			return
		case "leak":
			os.Stdout.WriteString(`"4111 1111 1111 1111"`)
			return
		case "chat":
			os.Stdout.WriteString("hello")
			return
		case "fail":
			os.Stderr.WriteString("no luck\n")
			os.Exit(3)
		case "flood":
			os.Stdout.Write(noise)
		case "hoard":
			kept = append(kept, make([]byte, 8<<20))
		case "random":
			rand.Read(noise)
		}
	}
}
