package main

import (
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
)

func TestServeConsole(t *testing.T) {
	sh := newShell(t, silentNexus(t))
	birds := writeFile(t, "birds.csv", "species,mass\nwren,9\n")
	p := sh.start("serve", birds, "--policy", "open", "--console", "127.0.0.1:0").initialize()
	p.analyze("analyze_birds", "return env.records[0].mass")
	p.awaitLog("/#")
	link := regexp.MustCompile(`(http://127.0.0.1:\d+)/#(\w+)`).FindStringSubmatch(p.stderr.String())

	get := func(path, secret string) string {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, link[1]+path, nil)
		if err != nil {
			t.Fatal(err)
		}
		request.Header.Set("Authorization", "Bearer "+secret)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if err != nil {
			t.Fatal(err)
		}
		return string(body)
	}
	wantIn(t, get("/api/overview?after=0", link[2]), "species", "env.records[0].mass")
	wantIn(t, get("/metrics", ""), "liop_")

	for address, mend := range map[string]string{
		"0.0.0.0:0": "not a loopback address", ":0": "not a loopback address", "13100": "write 127.0.0.1:",
		strings.TrimPrefix(link[1], "http://"): "choose another port",
	} {
		output, err := sh.command("serve", birds, "--policy", "open", "--console", address).CombinedOutput()
		if err == nil {
			t.Errorf("--console %s was accepted", address)
		}
		wantIn(t, string(output), mend)
	}
}
