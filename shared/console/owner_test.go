package console_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/liop/liop/shared/console"
	"github.com/liop/liop/shared/protocol"
	"github.com/liop/liop/shared/server"
	"github.com/liop/liop/shared/table"
)

// startClinic returns a node with a private table, and a function that runs a program on it.
func startClinic(t *testing.T, name string) (*server.Server, func(program string) error) {
	t.Helper()
	type visit struct {
		Email string  `json:"email"`
		Age   float64 `json:"ageInYears"`
	}
	visits := make([]visit, 2000)
	for i := range visits {
		visits[i] = visit{fmt.Sprintf("patient%d@example.com", i), float64(i % 90)}
	}
	rows, err := table.From(visits)
	if err != nil {
		t.Fatal(err)
	}
	node := server.New(name, &server.Options{ThrowawayLedger: true})
	t.Cleanup(func() { node.Close() })
	if _, err := node.AddTable(t.Context(), "visits", rows, nil); err != nil {
		t.Fatal(err)
	}
	return node, func(program string) error {
		arguments, err := json.Marshal(map[string]string{"payload": program})
		if err == nil {
			_, err = node.CallTool(t.Context(), protocol.Call{Tool: "analyze_visits", Arguments: arguments})
		}
		return err
	}
}

func TestOwnerNeedsTheSecret(t *testing.T) {
	node, ask := startClinic(t, "clinic")
	if err := ask("return env.records.length // canary"); err != nil {
		t.Fatal(err)
	}
	handler, link := console.Owner(node, "")
	_, another := console.Owner(node, "")
	secret := strings.TrimPrefix(link, "/#")
	const overview = "/api/overview?after=0"
	for _, c := range []struct {
		path, secret string
		status       int
		told         bool
	}{
		{overview, secret, 200, true},
		{overview, "", 401, false},
		{overview, secret[1:], 401, false},
		{overview, strings.TrimPrefix(another, "/#"), 401, false},
		{overview + "&secret=" + secret, "", 401, false},
		{"/api/overview?after=x", secret, 400, false},
		{"/", "", 200, false},
		{"/metrics", "", 200, false},
	} {
		request, reply := httptest.NewRequestWithContext(t.Context(), http.MethodGet, c.path, nil), httptest.NewRecorder()
		if c.secret != "" {
			request.Header.Set("Authorization", "Bearer "+c.secret)
		}
		handler.ServeHTTP(reply, request)
		body := reply.Body.String()
		if reply.Code != c.status || strings.Contains(body, "canary") != c.told || strings.Contains(body, "ageInYears") != c.told || strings.Contains(body, secret) {
			t.Errorf("%+v: got %d %s", c, reply.Code, body)
		}
	}
}

func TestOwnerPageInChromium(t *testing.T) {
	const hostile = "</pre><img src=x onerror=alert(1)>"
	tab := openMeshTab(t)
	node, ask := startClinic(t, "Clinic <img src=x>")
	handler, link := console.Owner(node, "")
	web := httptest.NewServer(handler)
	defer web.Close()

	tab.do(chromedp.Navigate(web.URL + "/#WRONG"))
	tab.awaitText("#problem", "for the node's owner")
	tab.awaitCount("#tables *", 0)
	tab.do(chromedp.Navigate("about:blank"), chromedp.Navigate(web.URL+link))
	tab.awaitText("#name", "Clinic <img src=x>")
	tab.awaitText("#tables tbody tr", "identifier")
	tab.awaitText("#log-note", "Nobody")

	for age := 20; age < 70; age += 10 {
		if err := ask(fmt.Sprintf("return env.records.filter(r => r.ageInYears > %d).length", age)); err != nil {
			t.Fatal(err)
		}
	}
	tab.awaitCount("#log .good", 5)
	tab.await(`new Set(document.querySelector(".curve").getAttribute("d").match(/V[\d.]+/g)).size === 5`)
	if ask(fmt.Sprintf("throw new Error(%q)", hostile)) == nil {
		t.Fatal("a program that throws was answered")
	}
	tab.awaitText("#log .entry:first-child dl", hostile)
	tab.awaitCount("#log .bad", 1)
	tab.awaitCount("#log .entry", 6)
	tab.awaitCount("img", 0)

	tab.eval(`document.querySelector("#log summary").click()`)
	tab.view("owner-light", "light", 1280)
	tab.view("owner-dark", "dark", 1280)
	tab.view("owner-narrow", "light", 380)

	web.Close()
	tab.awaitText("#problem", "does not answer")
}
