package console

import (
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"net/http"
	"strconv"

	"github.com/liop/liop/shared/admin"
	"github.com/liop/liop/shared/bridge"
	"github.com/liop/liop/shared/server"
)

// auditWindow is how many of the newest entries the owner's page holds.
const auditWindow = 200

// Owner returns a data node's console, to be served at the root, and the link that opens
// it, given that root's URL. The link's fragment is a new secret, which a browser never
// sends by itself; without it, only the empty page and /metrics are served.
func Owner(node *server.Server, rootURL string) (handler http.Handler, link string) {
	secret := rand.Text()
	routes := http.NewServeMux()
	routes.Handle("GET /", page("owner"))
	routes.Handle("GET /metrics", node.Metrics())
	routes.HandleFunc("GET /api/overview", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if subtle.ConstantTimeCompare([]byte(bridge.BearerToken(r)), []byte(secret)) != 1 {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "this is for the node's owner; open the link that the node logged at its start", http.StatusUnauthorized)
			return
		}
		serveOverview(w, r, node)
	})
	return routes, rootURL + "/#" + secret
}

type ownerOverview struct {
	Name    string        `json:"name"`
	Tables  []ownerTable  `json:"tables"`
	Entries []admin.Entry `json:"entries"`
	Window  int           `json:"window"`
}

type ownerTable struct {
	Tool          string        `json:"tool"`
	Policy        server.Policy `json:"policy"`
	Columns       []ownerColumn `json:"columns"`
	Budget        float64       `json:"budget"`
	Left          float64       `json:"left"`
	Questions     int           `json:"questions"`
	Margin        float64       `json:"margin"`
	SmallestGroup float64       `json:"smallestGroup"`
	Notes         []string      `json:"notes"`
}

type ownerColumn struct {
	Path string      `json:"path"`
	Type string      `json:"type"`
	Role server.Role `json:"role"`
}

// serveOverview answers with the tables, and the newest entries past the one that the page has.
func serveOverview(w http.ResponseWriter, r *http.Request, node *server.Server) {
	after, err := strconv.ParseInt(r.URL.Query().Get("after"), 10, 64)
	if err != nil {
		http.Error(w, "after is not the number of an entry; write ?after=0 to begin", http.StatusBadRequest)
		return
	}
	overview := ownerOverview{Name: node.Info().Name, Tables: []ownerTable{}, Window: auditWindow}
	tables, err := node.Tables(r.Context())
	if err == nil {
		overview.Entries, err = node.Audit(r.Context(), admin.AuditQuery{After: after, Limit: auditWindow, Newest: true})
	}
	if err != nil {
		http.Error(w, "The node cannot report: "+err.Error(), http.StatusInternalServerError)
		return
	}
	for _, t := range tables {
		columns := make([]ownerColumn, len(t.Columns))
		for i, c := range t.Columns {
			columns[i] = ownerColumn{c.Path, c.Type, c.Role}
		}
		overview.Tables = append(overview.Tables, ownerTable{
			Tool: t.Tool, Policy: t.Policy, Columns: columns, Budget: t.Budget, Left: t.Left,
			Questions: t.Questions, Margin: t.Margin, SmallestGroup: t.SmallestGroup, Notes: t.Notes,
		})
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(overview) // fails only if the page has gone
}
