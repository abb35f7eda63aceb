// Package console holds LIOP's web pages, which are embedded and load nothing from
// elsewhere. Start at [Mesh], the page of the Nexus.
package console

import (
	"embed"
	"net/http"
	"path"
)

//go:embed assets
var assets embed.FS

// contentPolicy allows no inline script or style, and Trusted Types make the
// browser refuse any text that a script tries to turn into markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// Mesh serves the Nexus's page at /. The page holds no data and no token: it
// asks /mcp, on the same server, as any other client does.
func Mesh() http.Handler { return page("mesh") }

// page serves assets/NAME.html at /, and the scripts and style sheets beside it.
func page(name string) http.Handler {
	// Fixed, because nosniff makes a wrong entry in the system's table fatal.
	types := map[string]string{".js": "text/javascript", ".css": "text/css"}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cache-Control", "no-store")

		file, contentType := r.URL.Path, types[path.Ext(r.URL.Path)]
		if file == "/" {
			file, contentType = "/"+name+".html", "text/html"
		}
		content, err := assets.ReadFile("assets" + file)
		if err != nil || contentType == "" {
			http.NotFound(w, r)
			return
		}
		header.Set("Content-Type", contentType+"; charset=utf-8")
		_, _ = w.Write(content) // fails only if the browser has gone
	})
}
