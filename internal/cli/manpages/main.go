// Command manpages writes nicsleuth's man pages into a folder, for `make dist`.
package main

import (
	"log"
	"os"

	"github.com/spf13/cobra/doc"

	"github.com/nicsleuth/nicsleuth/internal/cli"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: manpages FOLDER")
	}
	header := &doc.GenManHeader{Section: "8", Source: "nicsleuth", Manual: "System Administration"}
	if err := doc.GenManTree(cli.Commands(), header, os.Args[1]); err != nil {
		log.Fatal(err)
	}
}
