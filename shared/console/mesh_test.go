package console_test

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/liop/liop/shared/console"
	"github.com/liop/liop/shared/demo"
)

var meshScreenshots = flag.String("mesh-screenshots", "", "a folder for pictures of the Nexus's page")

func TestMeshServesOnlyItsAssets(t *testing.T) {
	for path, want := range map[string]int{"/": 200, "/mesh.js": 200, "/style.css": 200, "/mesh.html": 404, "/absent.js": 404, "/../console.go": 404} {
		reply := httptest.NewRecorder()
		console.Mesh().ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil))
		if reply.Code != want || !strings.Contains(reply.Header().Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%s: got %d with %v, want %d with a content policy", path, reply.Code, reply.Header(), want)
		}
	}
}

// A meshTab is a page in Chromium. Its methods fail the test.
type meshTab struct {
	t   *testing.T
	ctx context.Context
}

func openMeshTab(t *testing.T) meshTab {
	t.Helper()
	program, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.WSURLReadTimeout(time.Minute))
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	return meshTab{t, ctx}
}

func (m meshTab) do(steps ...chromedp.Action[chromedp.Void]) {
	m.t.Helper()
	if err := chromedp.Do(m.ctx, steps...); err != nil {
		m.t.Fatal(err)
	}
}

func (m meshTab) eval(script string) string {
	m.t.Helper()
	value, err := chromedp.Run(m.ctx, chromedp.Evaluate[string]("String((() => {"+script+"})())"))
	if err != nil {
		m.t.Fatal(err)
	}
	return value
}

func (m meshTab) await(condition string) {
	m.t.Helper()
	for deadline := time.Now().Add(40 * time.Second); m.eval("return Boolean("+condition+")") != "true"; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			m.t.Fatalf("never true: %s\nThe page says:\n%s", condition, m.eval("return document.body.innerText"))
		}
	}
}

func (m meshTab) awaitText(selector, text string) {
	m.t.Helper()
	m.await(fmt.Sprintf("document.querySelector(%q)?.textContent.includes(%q)", selector, text))
}

func (m meshTab) awaitCount(selector string, count int) {
	m.t.Helper()
	m.await(fmt.Sprintf("document.querySelectorAll(%q).length === %d", selector, count))
}

func (m meshTab) run(tool, token, program string) {
	m.t.Helper()
	m.eval(fmt.Sprintf(`for (const [id, value] of [["tool", %q], ["token", %q], ["program", %q]]) {
		const input = document.getElementById(id);
		input.value = value;
		for (const type of ["input", "change"]) input.dispatchEvent(new Event(type));
	}
	document.getElementById("run").click()`, tool, token, program))
	m.awaitCount("#run:enabled", 1)
}

// view checks that the page fits a window, and saves its picture if asked to.
func (m meshTab) view(name, scheme string, width int64) {
	m.t.Helper()
	m.do(chromedp.EmulateViewport(width, 600))
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	if _, err := chromedp.Call(m.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}); err != nil {
		m.t.Fatal(err)
	}
	m.await("document.documentElement.scrollWidth <= innerWidth")
	if *meshScreenshots == "" {
		return
	}
	time.Sleep(2500 * time.Millisecond) // the next poll redraws the mesh
	picture, err := chromedp.Run(m.ctx, chromedp.FullScreenshot(100))
	if err == nil {
		err = os.WriteFile(filepath.Join(*meshScreenshots, name+".png"), picture, 0o600)
	}
	if err != nil {
		m.t.Fatal(err)
	}
}

func TestMeshPageInChromium(t *testing.T) {
	tab := openMeshTab(t)
	nodes, err := demo.StartMesh(t.Context(), &demo.MeshOptions{Scale: 0.2, FreePorts: true})
	if err != nil {
		t.Fatal(err)
	}
	defer nodes.Close()
	tab.do(chromedp.EmulateViewport(1280, 600), chromedp.Navigate(nodes[demo.Nexus].URL))
	tab.awaitCount("#picture .peer.good", 3)
	tab.awaitCount("#tool option", 3)

	const grouped = "const patients = {};\nfor (const r of env.records) {\n  patients[r.bloodType] = (patients[r.bloodType] ?? 0) + 1;\n}\nreturn patients;"
	tab.run(demo.Vault.Tool, "", grouped)
	tab.awaitText("#result .bad", "token")

	tab.run(demo.Vault.Tool, demo.Vault.Token, grouped)
	tab.awaitText("#chart", "O+")
	tab.await(`document.querySelectorAll("#chart .whisker").length === document.querySelectorAll("#chart .bar").length`)
	tab.awaitText("#result", "privacy budget")
	tab.await(`localStorage.length + sessionStorage.length === 0 && document.cookie === ""`)
	tab.view("light", "light", 1280)
	tab.view("dark", "dark", 1280)
	tab.eval(`[...document.querySelectorAll("#nodes summary")].find(s => s.textContent.startsWith("patients")).click()`)
	tab.awaitText("#nodes table", "body mass index")
	tab.view("narrow", "light", 380)

	// A share is not the count whose margin the node reports.
	tab.run(demo.Vault.Tool, demo.Vault.Token, strings.Replace(grouped, "return patients", "return Object.entries(patients).map(([k, n]) => [k, n / 100000])", 1))
	tab.awaitText("#chart", "O+")
	tab.awaitCount("#chart .whisker", 0)

	tab.run(demo.Vault.Tool, demo.Vault.Token, `return ["F", "M"].map(sex => {
		const ages = env.records.filter(r => r.sex === sex).map(r => r.age);
		return {sex, age: ages.reduce((a, b) => a + b, 0) / ages.length};
	})`)
	tab.awaitCount("#chart .bar", 2)
	tab.awaitCount("#chart .whisker", 0)
	tab.eval(`const choice = document.getElementById("whiskers");
		choice.value = [...choice.options].find(option => option.text.includes("as a mean")).value;
		choice.dispatchEvent(new Event("change"))`)
	tab.awaitCount("#chart .whisker", 2)

	const hostile = "<img src=x onerror=alert(1)>"
	tab.run(demo.Oracle.Tool, "", fmt.Sprintf("return {%q: env.records.length, other: -500}", hostile))
	tab.awaitText("#chart", hostile)
	tab.awaitCount("#chart .bar", 2)
	tab.awaitCount("img", 0)
	tab.run(demo.Oracle.Tool, "", fmt.Sprintf("throw new Error(%q)", hostile))
	tab.awaitText("#result .bad", hostile)
	tab.awaitCount("img", 0)

	nodes[demo.Bank].Close()
	tab.awaitCount("#picture .peer.good", 2)

	named := *demo.Oracle
	named.Name, named.Tool = "<img src=x>", "Named"
	joined, err := named.Start(t.Context(), &demo.Options{NexusURL: nodes[demo.Nexus].URL, Scale: 0.01})
	if err != nil {
		t.Fatal(err)
	}
	defer joined.Close()
	tab.awaitText("#nodes", named.Name)
	tab.awaitText("#picture", named.Name)
	tab.awaitCount("img", 0)
}
